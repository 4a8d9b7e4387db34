"""Which array is A, B and C, and how each lies in memory.

A kernel that indexes B the other way round may be given its transpose, or may have a bug. Its
indexing alone never decides that: something else in the text must say so.
"""

import re
from dataclasses import replace

from ..message import (
    HowToSetOperand,
    Line,
    Message,
)
from ..refusal import Refusal
from ..source.job import NotAMatrixProduct
from ..tree.binding import Launch
from ..tree.problem import Operand
from ..tree.uses import Uses
from .passed import Passed, as_written

# Parts of names that put two arrays in order, as in `mat1` and `mat2`.
_PAIRS = [
    ("a", "b"),
    ("1", "2"),
    ("0", "1"),
    ("left", "right"),
    ("lhs", "rhs"),
    ("first", "second"),
]
_TURNED_NAME = r"(?i:transp|_t$|_tr$|^t_|_trans|col_?major)|[a-zA-Z]T$|^[aAbB]t$"
_BY_COLUMNS = r"(?i)col(umn)?[-_ ]?major|fortran"


def bind_matrices(
    draft: Launch, uses: Uses, passed: Passed, stated: dict[str, Operand]
) -> dict[str, tuple[Operand, str]]:
    """Returns, by array name, the operand that each array is and the words for why."""
    names = [matrix.name for matrix in draft.binding.matrices.values()]
    bound = {name: (stated[name], "as set") for name in names if name in stated}

    def has_role(name: str, role: str) -> bool:
        return name in bound and bound[name][0].role == role

    stored = [name for name in uses.stored if name not in bound]
    if not any(has_role(name, "C") for name in names):
        if len(stored) > 1 and names[-1] not in stored:
            question = f"The kernel stores to {' and '.join(stored)}. Say which is C "
            raise NotAMatrixProduct(Message(question, HowToSetOperand(stored[0], "C"), "."))
        free = [name for name in names if name not in bound] or names
        output = stored[0] if len(stored) == 1 else free[-1]
        bound[output] = Operand("C"), "stored to" if stored else "by position"
    inputs = [name for name in names if not has_role(name, "C")]
    if len(inputs) != 2:
        raise Refusal("One array each must be A, B and C.")
    is_flat = all(len(matrix.shape) == 1 for matrix in draft.binding.matrices.values())
    (A, B), why = _in_order(inputs, uses, is_flat)
    if has_role(A, "B") or has_role(B, "A"):
        A, B = B, A
    bound = {A: (Operand("A"), why), B: (Operand("B"), why)} | bound
    (C,) = set(names) - {A, B}
    turned = {A: uses.k_axis.get(A) == 0, B: uses.k_axis.get(B) == 1, C: uses.leads_output == B}
    all_by_columns = is_flat and all(turned.values()) and len(uses.counts) > 1
    for name in (name for name in names if name not in stated):
        operand, why = bound[name]
        evidence = ""
        if all_by_columns:
            evidence = "all three are indexed by columns"
        elif turned[name]:
            evidence = _evidence_of_transpose(name, operand.role, draft, uses, passed, (A, B))
        if evidence:
            operand, why = replace(operand, is_transposed=True), evidence
        if array := passed.array(name):
            operand = replace(
                operand,
                is_column_major=array.is_fortran and not is_flat and len(array.sides) == 2,
                starts_blank=array.is_blank and name == C and not draft.binding.factor("beta"),
            )
        bound[name] = operand, why
    return {name: bound[name] for name in (A, B, C)}


def _in_order(inputs: list[str], uses: Uses, is_flat: bool) -> tuple[list[str], str]:
    """Returns the two input arrays with A first, and the words for what decided that."""
    for pair in (inputs, inputs[::-1]):
        first, second = (name.lower() for name in pair)
        for early, late in _PAIRS:
            if any(
                first[: m.start()] + late + first[m.end() :] == second
                for m in re.finditer(early, first)
            ):
                return pair, "by name"
    first, second = inputs
    if uses.leads_output == second and (uses.k_axis.get(first), uses.k_axis.get(second)) == (0, 1):
        return [second, first], "by use"
    return inputs, "by position"


def _evidence_of_transpose(
    name: str, role: str, draft: Launch, uses: Uses, passed: Passed, inputs: tuple[str, str]
) -> str:
    """Says what in the text shows that the array holds a transpose, or returns an empty string."""
    array, line = passed.array(name), passed.launch.line
    if array and array.is_transposed:
        return Message(Line(line), " passes a transpose")
    other = passed.array(inputs[role == "A"])
    if array and other and role != "C" and len(array.sides) == len(other.sides) == 2:
        depth = as_written(other.sides[uses.k_axis.get(inputs[role == "A"], 0)])
        fits = [as_written(side) == depth for side in array.sides]
        if depth and sum(fits) == 1:
            if fits.index(True) != uses.k_axis[name]:
                return ""
            return Message(Line(line), " passes it in that shape")
    if (
        re.search(_TURNED_NAME, name)
        and not name.isupper()
        or name in ("AT", "BT", "CT", "A_T", "B_T", "C_T")
    ):
        return "by name"
    if role != "C" and uses.counts.get(f"{name}.shape[{uses.k_axis[name]}]") == {"K"}:
        return "the kernel takes K from that side of it"
    if role != "C" and uses.counts.get(f"{name}.shape[{1 - uses.k_axis[name]}]") == {name}:
        return "the kernel takes its sides that way round"
    if re.search(r"(?i:transp)|_[tT]$|_(nt|tn|abt|atb|bt|at)$|col_?major", draft.kernel.name):
        return "by the kernel's name"
    either = f"({re.escape(name)}|{role}|{role.lower()})"
    marked = r"\.T\b|\^T|ᵀ|\b[^.\n]{0,25}\b(pre-?)?transposed(?! in(to)? sh)"
    says = rf"\b{either}({marked})|transposed {either}\b"
    for number, text in enumerate(draft.text.splitlines(), 1):
        is_confession = re.search(r"(?i)bug|wrong|mistake|oops|should", text)
        is_flat = len(draft.binding.matrices["C"].shape) == 1
        if not is_confession and (
            re.search(says, text) or (is_flat and re.search(_BY_COLUMNS, text))
        ):
            return Message(Line(number), " says so")
    return ""
