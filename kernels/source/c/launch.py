"""Turns a CUDA C text and a shape into a launch, as numba_launch.py does a Numba one."""

import math
import re
from contextlib import suppress
from functools import lru_cache

from tilescope.kernels.message import HowToSetValues, Message
from tilescope.kernels.refusal import Refusal, WontCompile, quoted
from tilescope.kernels.source.c.clang import MAIN, CType, Syntax, Unit
from tilescope.kernels.source.c.host import launches_of
from tilescope.kernels.source.c.numbers import held_as, stored_as
from tilescope.kernels.source.c.places import Pointer, Value
from tilescope.kernels.source.c.statements import WHOLE, Program
from tilescope.kernels.source.c.text import c_in, with_plain_launches, with_values, without_comments
from tilescope.kernels.source.find import several, tidy
from tilescope.kernels.source.job import TYPE_NAMES, Job, binding_of, value_at
from tilescope.kernels.source.scope import NotConstant
from tilescope.kernels.source.terms import HostLaunch, Outline, Unknown
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.binding import Flaw, FlawKind, Launch, Number
from tilescope.kernels.tree.types import Array, ElementType
from tilescope.kernels.tree.vocabulary import Vocabulary

Pairs = tuple[tuple[str, object], ...]
_UNSUPPORTED = re.compile(
    r"\b(wmma|mma_sync|asm|__asm__|__half2?|half2?|(__)?nv_bfloat16\w*|__shfl\w*|tiled_partition|this_grid"
    r"|cuda::\w+|__pipeline\w*|memcpy_async|tex[12]D\w*|u?int[23]|make_u?int4|double[24]|float3|cu(Float|Double)?Complex)\b"
)


@lru_cache(maxsize=8)
def _unit(
    text: str, headers: tuple[tuple[str, str], ...], values: Pairs = (), ending: str = ""
) -> Unit:
    found, files = set[str](), {}
    for name, code in [("", c_in(tidy(text))), *headers]:
        files[name], its = with_values(without_comments(code), dict(values))
        found |= its
    code = f"{with_plain_launches(files.pop(''))}\n;{ending}"
    return Unit(code, files, {name: value for name, value in values if name not in found})


def kernels_in(job: Job) -> dict[str, Syntax]:
    functions = _unit(job.text, job.headers).functions()
    return {
        name.replace("::", "."): node for name, node in functions if node.having("CUDAGLOBAL_ATTR")
    }


def _find(job: Job) -> tuple[str, Syntax]:
    kernels = kernels_in(job)
    if job.function:
        kernels = {
            name: node for name, node in kernels.items() if job.function in (name, node.name)
        }
    if not kernels:
        unit, code = _unit(job.text, job.headers), without_comments(c_in(tidy(job.text)))
        if job.function and kernels_in(job):
            raise Refusal(f"There is no kernel called {quoted(job.function)} in this text.")
        _refuse_unsupported(code, 1)
        for _, line, message in (
            e for e in unit.errors if e[0] == MAIN and "file not found" not in e[2]
        ):
            raise WontCompile(f"The compiler says: {message}.", line)
        raise Refusal("There is no __global__ function with a body in this text.")
    if len(kernels) > 1:
        raise several(list(kernels))
    return next(iter(kernels.items()))


def parameter_counts(job: Job) -> dict[str, int]:
    """Returns the number of parameters of each kernel in the text, by the kernel's name."""
    return {name: len(kernel.having("PARM_DECL")) for name, kernel in kernels_in(job).items()}


def outline(job: Job) -> Outline:
    """Reads the kernel's parameters, as the host sees them, and its launches."""
    _, kernel = _find(job)
    parameters = [parameter.name for parameter in kernel.having("PARM_DECL")]
    launches = [launch for launch, _ in launches_of(kernel.unit, kernel.name)]
    return Outline(parameters, set(), launches or [HostLaunch(0, (), ())])


def prepare(job: Job, vocabulary: Vocabulary) -> Launch:
    name, declared = _find(job)
    for slot in declared.having("TEMPLATE_TYPE_PARAMETER"):
        if (text := dict(job.values).get(slot.name, "float")) not in TYPE_NAMES:
            raise Refusal(
                f"{slot.name} is a type: one of {', '.join(TYPE_NAMES)}, not {quoted(text)}."
            )
    given = {
        n: text if text in TYPE_NAMES else value_at(n, text, job.shape)
        for n, text in job.constants.items()
    }
    own = [parameter.name for parameter in declared.having("PARM_DECL")]
    outside = {
        n: v
        for n, v in given.items()
        if n.isidentifier() and not any(re.match(f"{p}(_|$)", n) for p in own)
    }
    spelled = tuple((n, str(v).lower() if type(v) is bool else v) for n, v in outside.items())
    kernel, helpers, blocks = _translated(job.text, job.headers, name, spelled)
    arrays = {p.name: (1, p.type.element) for p in kernel.parameters if isinstance(p.type, Array)}
    numbers = tuple(
        _number(p.name, p.type, {**job.shape._asdict(), **given}, kernel.line)
        for p in kernel.parameters
        if isinstance(p.type, ElementType)
    )
    binding = binding_of(job, kernel.name, kernel.line, arrays, numbers)
    bounds = (binding.block.size, *blocks[1:2]) if blocks else ()
    return Launch(
        tidy(job.text),
        kernel,
        helpers,
        binding,
        vocabulary=vocabulary,
        bounds=bounds,
        flaws=_flaws(declared),
    )


@lru_cache(maxsize=8)
def _flaws(kernel: Syntax) -> tuple[Flaw, ...]:
    """`if (row < M);` is legal C."""
    said = "The `;` after this `if` ends it, so it guards nothing."
    return tuple(
        Flaw(FlawKind.EMPTY_IF, node.lines.start, said)
        for node in kernel.walk()
        if node.kind == "IF_STMT" and node.parts[-1].text == ";"
    )


def _number(name: str, kind: ElementType, given: dict[str, object], line: int) -> Number:
    value = given.get(name)
    if (role := name.lower()) in ("alpha", "beta"):
        return Number(name, role, kind, value)  # type: ignore[arg-type]
    if not isinstance(value, int | float):
        raise NotConstant(f"The parameter `{name}` needs a value.", line, name)
    return Number(name, "other", kind, float(value) if kind.kind == "float" else int(value))


@lru_cache(maxsize=64)
def _translated(
    text: str, headers: tuple[tuple[str, str], ...], name: str, values: Pairs
) -> tuple[nodes.Function, dict[str, nodes.Function], tuple[int, ...]]:
    job = Job(text, None, name, headers=headers)  # type: ignore[arg-type]
    declared = kernels_in(job)[name]
    _refuse_unsupported(declared.text, declared.lines.start)
    slots = [
        p for p in declared.children if p.kind.startswith("TEMPLATE_") and "PARAMETER" in p.kind
    ]
    macros = tuple(pair for pair in values if pair[0] not in [slot.name for slot in slots])
    arguments = _template_arguments(
        _unit(text, headers, macros), declared.name, slots, dict(values)
    )
    instance = name.replace(".", "::") + f"<{', '.join(arguments)}>" * bool(slots)
    unit = _unit(text, headers, macros, f"void __traced() {{ (void)&{instance}; }}" * bool(slots))
    functions = dict(unit.functions())
    source: Syntax | None = functions.get(name.replace(".", "::"))
    _check(source or declared, unit)
    if slots:
        uses = functions["__traced"].walk() if "__traced" in functions else ()
        source = next((use.target for use in uses if use.kind == "DECL_REF_EXPR"), None)
    if not source or not source.having("COMPOUND_STMT"):
        message = unit.errors[-1][2] if unit.errors else "it has no body"
        raise Refusal(f"`{instance}` cannot be instantiated: {message}.", declared.lines.start)
    program = Program(lambda function: _check(function, unit))
    given = [_given(parameter.type, parameter) for parameter in source.having("PARM_DECL")]
    kernel, _ = program.function(source, given, source.lines.start)
    promised = [
        part.constant
        for node in source.children
        if "launch_bounds" in node.text.lower()[:20]
        for part in node.parts
    ]
    return kernel, program.helpers, tuple(int(n) for n in promised if n)


def _template_arguments(
    unit: Unit, kernel: str, slots: list[Syntax], values: dict[str, object]
) -> list[str]:
    launched = next((arguments for _, arguments in launches_of(unit, kernel) if arguments), {})
    chosen: dict[str, str] = {}
    for n, slot in enumerate(slots):
        default, value = slot.text.partition("=")[2].strip(), values.get(slot.name)
        if value is None and slot.kind != "TEMPLATE_TYPE_PARAMETER" and n in launched:
            with suppress(Unknown):
                value = int(launched[n].value({}))
        if value is None and default:
            value = re.sub(r"\w+", lambda word: chosen.get(word[0], word[0]), default)
        if value is None and slot.kind != "TEMPLATE_TYPE_PARAMETER":
            raise NotConstant(
                Message(
                    f"The template needs `{slot.name}`: give it ", HowToSetValues((slot.name,)), "."
                ),
                slot.lines.start,
                slot.name,
            )
        is_type = slot.kind == "TEMPLATE_TYPE_PARAMETER"
        kind = "bool" * (slot.type.kind == "bool")
        chosen[slot.name] = str(value or "float") if is_type else f"{kind}({value})"
    return list(chosen.values())


def _given(kind: CType, parameter: Syntax) -> Value:
    """A stand-in for what the host passes. Only its types are used."""
    line = parameter.lines.start
    if kind.kind == "struct":
        return [_given(its, parameter) for _, its in kind.fields]
    if kind.kind in ("pointer", "array") and kind.element and kind.element.innermost.is_number:
        element = stored_as(kind.element.innermost)
        if element.bytes >= 4:
            return Pointer(nodes.Variable(line, Array(element, 1, "global"), ""), WHOLE)
    if not kind.is_number:
        raise Refusal(f"A kernel's parameter of type `{kind.spelling}` is not supported.", line)
    return nodes.Variable(line, held_as(kind), "")


def _refuse_unsupported(code: str, first_line: int) -> None:
    if found := _UNSUPPORTED.search(code):
        what = "Inline PTX" if "asm" in found[0] else f"`{found[0]}`"
        raise Refusal(
            f"{what} is not supported in a kernel.", first_line + code.count("\n", 0, found.start())
        )


def _check(function: Syntax, unit: Unit) -> None:
    """Errors elsewhere, such as in host code that needs its headers, do no harm."""
    if function.file == MAIN:
        _refuse_unsupported(function.text, function.lines.start)
    starts = (other.lines.start for _, other in unit.functions())
    following = min((line for line in starts if line > function.lines[-1]), default=math.inf)
    for file, line, message in unit.errors:
        if (
            file == function.file
            and "extraneous closing brace" in message
            and function.lines[-1] <= line < following
        ):
            raise WontCompile(
                f"A `}}` too many ends `{function.name}` on this line.",
                function.lines[-1] if file == MAIN else None,
            )
        if file != function.file or line not in function.lines:
            continue
        place = line if file == MAIN else None
        found = re.match(
            r"(use of undeclared identifier|unknown type name|no \w+ named) '(\w+)'",
            message,
        )
        if found and not re.fullmatch(r"_*sync_?threads?_*", name := found[2]):
            written = " ".join(unit.files[file].decode().split("\n")[line - 1 : line + 5])
            is_variable = "identifier" in message and not re.search(
                rf"\b{name}\s*(<[^;]*>\s*)?(\(|::|\w)", written
            )
            if is_variable and name.isupper():
                raise NotConstant(
                    Message(
                        f"`{name}` is not defined here: give it ", HowToSetValues((name,)), "."
                    ),
                    place,
                    name,
                )
            if not is_variable and ("member" not in message or "namespace" in message):
                raise Refusal(
                    f"`{name}` is not defined here. The tracer does not support it, or it is in a "
                    "header: put that beside the file, or paste it above the kernel.",
                    place,
                )
        raise WontCompile(f"The compiler says: {message}.", place)
