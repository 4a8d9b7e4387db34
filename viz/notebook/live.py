"""A live function as text, with the present values of all that it names. Nothing of it is run."""

import ast
import builtins
import inspect
import itertools
import math
import sys
from collections.abc import Collection
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.api import FUNCTIONS, TYPES, VALUES
from tilescope.kernels.source.syntax import syntax_tree

_WIDE = ("load4", "store4", "add4", "load2", "store2")
_LIBRARIES = ("numba", "numba_cuda", "numpy", "math", "cupy", "tilescope")
_MISSING = object()


def function_in(kernel: object) -> FunctionType | None:
    """Numba's dispatchers, and the simulator's, keep it as `py_func`."""
    found = getattr(kernel, "py_func", kernel)
    return found if isinstance(found, FunctionType) else None


class Written(NamedTuple):
    text: str  # in which the kernel keeps the line numbers of its cell or file
    name: str
    helpers: dict[int, tuple[str, int]]  # for a line of the text, the function and its own line


def text_of(kernel: object, given: Collection[str]) -> Written:
    """`given` are the names that the caller sets."""
    writer = _Writer(given)
    name = writer.name_for(getattr(function_in(kernel), "__name__", ""), kernel, is_kernel=True)
    last = max(writer.lines)
    lines = [writer.lines.get(number, "") for number in range(1, last + 1)]
    text = "\n".join([*lines, "", "", "from numba import cuda", *writer.values, ""])
    return Written(text, name, writer.helpers)


class _Writer:
    def __init__(self, given: Collection[str]) -> None:
        self.known = {*given, *vars(builtins)}
        self.helpers: dict[int, tuple[str, int]] = {}
        self.lines: dict[int, str] = {}
        self.values: list[str] = []  # a name may be used above the line that gives it a value
        self.held: dict[str, Any] = {"cuda": "numba.cuda"}

    def name_for(self, wanted: str, value: Any, is_kernel: bool = False) -> str:
        """Two functions may mean different things by one name; the later then gets another."""
        function = function_in(value)
        is_ours = function and function.__module__.partition(".")[0] not in _LIBRARIES
        meaning = function if is_ours or is_kernel else _spelled(value)
        names = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
        name = next(name for name in names if self.held.get(name, meaning) == meaning)
        if name not in self.held:
            self.held[name] = meaning
            if isinstance(meaning, FunctionType):
                self.add(name, meaning, value, is_kernel)
            elif isinstance(value, ModuleType):
                self.values.append(f"import {meaning} as {name}")
            elif name != meaning:  # `float32` needs no import
                self.values.append(f"{name} = {meaning}")
        return name

    def add(self, name: str, function: FunctionType, jitted: Any, is_kernel: bool) -> None:
        lines, first = _source(function)
        [node] = syntax_tree("\n".join(lines)).body
        assert isinstance(node, ast.FunctionDef)
        own = first
        if any(number in self.lines for number in range(first - 1, first + len(lines))):
            first = max(self.lines) + 3
        if not is_kernel:
            self.helpers |= {first + n: (node.name, own + n) for n in range(len(lines))}
        self.lines |= dict.fromkeys(range(first, first + len(lines)), "")
        for place, new in sorted(self.edits(node, function), key=lambda edit: _start(edit[0]))[
            ::-1
        ]:
            start, end = (
                lines[place.lineno - 1].encode(),
                lines[(place.end_lineno or 0) - 1].encode(),
            )
            joined = start[: place.col_offset].decode() + new + end[place.end_col_offset :].decode()
            spanned = (place.end_lineno or 0) - place.lineno
            lines[place.lineno - 1 : place.end_lineno] = [joined, *[""] * spanned]
        head = node.lineno - 1
        lines[:head] = [""] * head
        lines[head] = lines[head].replace(node.name, name, 1) if name != node.name else lines[head]
        # A helper that was never jitted stays plain, so that the verdict can say so.
        if is_kernel or jitted is not function:
            options = _options(jitted) if is_kernel else "device=True"
            if head:
                lines[head - 1] = f"@cuda.jit({options})".removesuffix("()")
            else:
                self.values.append(f"cuda.jit({name}, {options})")
        self.lines |= dict(enumerate(lines, first))

    def edits(self, node: ast.FunctionDef, function: FunctionType) -> list[tuple[ast.expr, str]]:
        """Each use of something outside the function, and the name that it has in the text."""
        outside = dict(function.__globals__)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # it has no value yet
                outside[name] = cell.cell_contents
        names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
        own = {*function.__code__.co_varnames, *(n.id for n in names if type(n.ctx) is ast.Store)}
        for name in own:
            outside.pop(name, None)
        uses = [
            (default, f"{node.name}_default", value)
            for default, value in zip(node.args.defaults, function.__defaults__ or (), strict=False)
            if not isinstance(default, ast.Constant)
        ]
        waiting: list[ast.AST] = list(node.body)
        for part in waiting:
            if isinstance(part, ast.expr) and (value := _value(part, outside)) is not _MISSING:
                uses.append((part, ast.unparse(part).replace(".", "_"), value))
            elif isinstance(part, ast.Name) and part.id not in {*self.known, *own}:
                raise Refusal(f"`{part.id}` in {node.name} is not defined, so it cannot compile.")
            else:
                waiting += ast.iter_child_nodes(part)
        made = []
        for place, wanted, value in uses:
            try:
                made.append((place, self.name_for(wanted, value)))
            except _Unusable:
                raise Refusal(
                    f"`{ast.unparse(place)}` in {node.name} is of type {type(value).__name__}. "
                    "From outside itself, a kernel can use numbers, tuples, types and "
                    "device functions."
                ) from None
        return made


class _Unusable(Exception):
    pass


def _start(node: ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _source(function: FunctionType) -> tuple[list[str], int]:
    try:
        lines, first = inspect.getsourcelines(function.__code__)
    except OSError:
        lines, first = [], 0
    if not lines or function.__name__ == "<lambda>":
        raise Refusal(
            f"Python does not have the text of `{function.__name__}`, as after exec, a lambda or "
            "%%time. Define it with `def` in a plain cell or a file, or pass its text."
        )
    indent = len(lines[0]) - len(lines[0].lstrip())
    return [line[:indent].lstrip() + line[indent:].rstrip() for line in lines], first


def _value(node: ast.expr, outside: dict[str, Any]) -> Any:
    """Of a name, or of `config.TILE` where `config` is no library."""
    if isinstance(node, ast.Name):
        return outside.get(node.id, _MISSING)
    if isinstance(node, ast.Attribute) and (owner := _value(node.value, outside)) is not _MISSING:
        is_module = isinstance(owner, ModuleType)
        is_own = (
            owner.__name__.partition(".")[0] not in _LIBRARIES if is_module else _is_record(owner)
        )
        return getattr(owner, node.attr, _MISSING) if is_own else _MISSING
    return _MISSING


def _is_record(value: object) -> bool:
    return hasattr(value, "_fields") or isinstance(value, type) and hasattr(value, "__members__")


def _spelled(value: Any) -> str:
    match value:
        case np.generic() if value.dtype.kind in "biuf":
            plain = _spelled(value.item())
            return f"float32({plain})" if value.dtype == np.float32 else plain
        case bool() | str():
            return repr(value)
        case int():
            return str(int(value))
        case float() if not math.isnan(value):
            return repr(value).replace("inf", "1e999")
        case tuple():
            return f"({''.join(f'{_spelled(part)}, ' for part in value)})"
        case ModuleType() if value.__name__.partition(".")[0] in _LIBRARIES:
            return value.__name__.replace("numba_cuda.", "")
    return _library_name(value)


def _library_name(value: Any) -> str:
    """For `from math import ceil`, or `dtype = np.float32`."""
    home = getattr(value, "__module__", None) or type(value).__module__
    name = getattr(value, "__name__", None) or getattr(value, "name", None)
    if home.partition(".")[0] in _LIBRARIES and name in [*TYPES, *_WIDE]:
        return name
    paths = [*FUNCTIONS, *VALUES, "cuda.shared", "cuda.local", "cuda.atomic", "cuda.warpsize"]
    for path in paths:
        first, *rest = path.split(".")
        found = sys.modules.get({"cuda": "numba.cuda"}.get(first, first))
        for part in rest:
            found = getattr(found, part, None)
        if found is value and rest:
            return path
    raise _Unusable


def _options(jitted: Any) -> str:
    given = getattr(jitted, "targetoptions", {})
    kept = {name: given.get(name) for name in ("fastmath", "launch_bounds")}
    return ", ".join(f"{name}={value!r}" for name, value in kept.items() if value)
