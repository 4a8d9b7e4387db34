"""The one place that talks to libclang. It hands on plain trees."""

import ctypes
import posixpath
import re
import sys
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from clang import cindex
from clang.cindex import Cursor, TypeKind

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.c.library import math_declarations

FOLDER = Path(__file__).parent
# The made-up folder that the parser sees. Its path must be absolute, so on Windows it has a drive.
ROOT = "C:/text" if sys.platform == "win32" else "/text"
MAIN, PRELUDE = f"{ROOT}/main.cu", f"{ROOT}/prelude.h"
KEEP_GOING = 0x200  # past a header that is missing
# The target is fixed, so that a text means the same on every machine. For Apple's and Microsoft's
# targets clang would take each flag twice, and so include the prelude twice.
_FLAGS = f"""--target=x86_64-unknown-linux-gnu
    -x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -nostdinc
    -std=c++20 -w -ferror-limit=0 -fno-spell-checking -Wno-c++11-narrowing -Wno-register
    -include {PRELUDE}"""
_QUOTED_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)"([^"\n]+)"', re.M)
PARSE_SECONDS = 2.5  # of processor time; a long file takes a twentieth of that
_BINARY = (
    "? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | && || = *= /= %= += -= <<= >>= &= ^= |= ,"
)
_UNARY = "? x++ x-- ++ -- & * + - ~ ! real imag extension await"
_SIGNED = {TypeKind.CHAR_S, TypeKind.SCHAR, TypeKind.SHORT, TypeKind.INT, TypeKind.LONG}
_SIGNED |= {TypeKind.LONGLONG, TypeKind.ENUM}
_UNSIGNED = {TypeKind.CHAR_U, TypeKind.UCHAR, TypeKind.USHORT, TypeKind.UINT, TypeKind.ULONG}
_UNSIGNED |= {TypeKind.ULONGLONG}


@dataclass(frozen=True)
class CType:
    kind: str  # bool, int, uint, float, pointer, reference, array, vector, struct, void or other
    spelling: str = field(compare=False)
    bytes: int = 0
    element: "CType | None" = None
    count: int = 0
    fields: tuple[tuple[str, "CType"], ...] = ()
    is_const: bool = field(default=False, compare=False)
    is_bits: bool = field(default=False, compare=False)  # an int4, which here holds floats

    @property
    def is_number(self) -> bool:
        return self.kind in ("bool", "int", "uint", "float")

    @property
    def innermost(self) -> "CType":
        return self.element.innermost if self.element and self.kind in ("array", "vector") else self


def _type(written: Any, depth: int = 0) -> CType:
    it = written.get_canonical()
    kind, name, is_const = it.kind, written.spelling, it.is_const_qualified()
    plain = {TypeKind.BOOL: "bool", TypeKind.FLOAT: "float", TypeKind.DOUBLE: "float"}.get(kind)
    if plain or kind in _SIGNED or kind in _UNSIGNED:
        return CType(
            plain or ("int" if kind in _SIGNED else "uint"), name, it.get_size(), is_const=is_const
        )
    if depth > 6:  # a struct that points to its own kind
        return CType("other", name)
    if kind in (TypeKind.POINTER, TypeKind.LVALUEREFERENCE, TypeKind.RVALUEREFERENCE):
        return CType(
            "pointer" if kind == TypeKind.POINTER else "reference",
            name,
            8,
            _type(it.get_pointee(), depth + 1),
        )
    if kind in (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY):
        element, count = _type(it.get_array_element_type(), depth + 1), max(0, it.get_array_size())
        return CType("array", name, count * element.bytes, element, count)
    if kind == TypeKind.RECORD:
        fields = tuple(
            (member.spelling, _type(member.type, depth + 1)) for member in it.get_fields()
        )
        if re.fullmatch(r"(const |volatile )*(float[24]|int4)", it.spelling):
            return CType(
                "vector",
                name,
                it.get_size(),
                fields[0][1],
                len(fields),
                fields,
                is_const,
                "int" in it.spelling,
            )
        return CType(
            "struct" if fields else "other", name, it.get_size(), fields=fields, is_const=is_const
        )
    return CType("void" if kind == TypeKind.VOID else "other", name)


@cache
def _library() -> Any:
    """With the calls that the Python wrapper leaves out."""
    library, handle = cindex.conf.lib, ctypes.c_void_p
    for name, takes, gives in [
        ("getCursorBinaryOperatorKind", Cursor, ctypes.c_int),
        ("getCursorUnaryOperatorKind", Cursor, ctypes.c_int),
        ("Cursor_Evaluate", Cursor, handle),
        ("EvalResult_getKind", handle, ctypes.c_int),
        ("EvalResult_getAsLongLong", handle, ctypes.c_longlong),
        ("EvalResult_getAsDouble", handle, ctypes.c_double),
        ("EvalResult_dispose", handle, None),
    ]:
        function = getattr(library, f"clang_{name}")
        function.argtypes, function.restype = [takes], gives
    return library


class Syntax:
    """A declaration, a statement or an expression."""

    def __init__(self, cursor: Any, unit: "Unit") -> None:
        self.cursor, self.unit = cursor, unit
        try:
            self.kind: str = cursor.kind.name
        except ValueError:  # newer than the wrapper
            self.kind = "UNKNOWN"

    @cached_property
    def name(self) -> str:
        return self.cursor.spelling

    @cached_property
    def type(self) -> CType:
        return _type(self.cursor.type)

    @cached_property
    def result(self) -> CType:
        return _type(self.cursor.result_type)

    @cached_property
    def children(self) -> list["Syntax"]:
        return [Syntax(child, self.unit) for child in self.cursor.get_children()]

    @cached_property
    def parts(self) -> list["Syntax"]:
        """Its expressions and statements."""
        is_part = re.compile(r"EXPR|STMT|OPERATOR|LITERAL|UNKNOWN").search
        return [child for child in self.children if is_part(child.kind)]

    def having(self, kind: str) -> list["Syntax"]:
        return [child for child in self.children if child.kind == kind]

    def walk(self) -> Iterator["Syntax"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children[::-1]

    @cached_property
    def file(self) -> str:
        return getattr(self.cursor.location.file, "name", "")

    @cached_property
    def lines(self) -> range:
        return range(self.cursor.extent.start.line, self.cursor.extent.end.line + 1)

    @cached_property
    def span(self) -> tuple[int, int]:
        return self.cursor.extent.start.offset, self.cursor.extent.end.offset

    @property
    def text(self) -> str:
        """As it was written: for what a macro expands to, the use of the macro."""
        return self.unit.files.get(self.file, b"")[slice(*self.span)].decode(errors="replace")

    @cached_property
    def target(self) -> "Syntax | None":
        """What it names. The same declaration is always the same object."""
        named = self.cursor.referenced
        return named and self.unit.declared(named.get_definition() or named)

    @cached_property
    def operator(self) -> str:
        if self.kind == "UNARY_OPERATOR":
            return _UNARY.split()[_library().clang_getCursorUnaryOperatorKind(self.cursor)]
        if self.kind in ("BINARY_OPERATOR", "COMPOUND_ASSIGNMENT_OPERATOR"):
            return _BINARY.split()[_library().clang_getCursorBinaryOperatorKind(self.cursor)]
        return ""

    @cached_property
    def constant(self) -> int | float | None:
        library = _library()
        if not (result := library.clang_Cursor_Evaluate(self.cursor)):
            return None
        read = {1: library.clang_EvalResult_getAsLongLong, 2: library.clang_EvalResult_getAsDouble}
        value = read.get(library.clang_EvalResult_getKind(result), lambda _: None)(result)
        library.clang_EvalResult_dispose(result)
        is_wrapped = isinstance(value, int) and self.type.kind == "uint" and self.type.bytes < 8
        return value % (1 << 8 * self.type.bytes) if is_wrapped else value

    @property
    def bare(self) -> "Syntax":
        """Without brackets, and the casts that its author did not write."""
        is_wrapper = self.kind in ("UNEXPOSED_EXPR", "PAREN_EXPR") and len(self.parts) == 1
        return self.parts[0].bare if is_wrapper else self

    @property
    def arguments(self) -> list["Syntax"]:
        return [Syntax(argument, self.unit) for argument in self.cursor.get_arguments()]


def _worded(error: Any) -> str:
    if re.match(r"function definition is not allowed|expected '}'", error.spelling):
        return f"{error.spelling}, so a `}}` is missing above"
    reasons = [note.spelling for note in error.children if "not viable" in note.spelling]
    return "; ".join([error.spelling, *reasons[:1]])


def _parsed(flags: list[str], files: list[tuple[str, bytes]]) -> Any:
    """libclang cannot be interrupted, so it gets a thread, which ends with the sandbox."""
    made: list[Any] = []

    def parse() -> None:
        with suppress(cindex.TranslationUnitLoadError):
            made.append(cindex.Index.create().parse(MAIN, flags, files, KEEP_GOING))

    started, worker = time.process_time(), threading.Thread(target=parse, daemon=True)
    worker.start()
    while worker.is_alive() and time.process_time() - started < PARSE_SECONDS:
        worker.join(0.05)
    if not made:
        raise Refusal("The parser gave up: a macro or a template may expand without end.")
    return made[0]


def _with_full_includes(text: str, folder: str, headers: Collection[str]) -> str:
    """Rewrites each #include of one of `headers`, by a text in `folder`, to its full path.

    The parser finds a file in memory only by the exact spelling of its path. It would miss
    "../a.h", and on Windows it would join folders with backslashes.
    """

    def rewritten(include: re.Match[str]) -> str:
        name = posixpath.normpath(posixpath.join(folder, include[2]))
        return f'{include[1]}"{ROOT}/{name}"' if name in headers else include[0]

    return _QUOTED_INCLUDE.sub(rewritten, text)


class Unit:
    """A parsed text. The parser is given a file system that holds nothing but `headers`."""

    def __init__(self, code: str, headers: Mapping[str, str], macros: Mapping[str, object]) -> None:
        texts = {
            f"{ROOT}/{name}": _with_full_includes(text, posixpath.dirname(name), headers)
            for name, text in headers.items()
        }
        texts[MAIN] = _with_full_includes(code, "", headers)
        texts[PRELUDE] = (FOLDER / "prelude.h").read_text(encoding="utf-8") + math_declarations()
        self.files = {name: text.encode(errors="replace") for name, text in texts.items()}
        flags = [*_FLAGS.split(), "-ivfsoverlay", str(FOLDER / "no_files.json")]
        flags += [f"-D{name}={value}" for name, value in macros.items()]
        self.parsed = _parsed(flags, list(self.files.items()))
        self.top = Syntax(self.parsed.cursor, self)
        self._declared: dict[int, list[Syntax]] = {}

    def declared(self, cursor: Any) -> Syntax:
        alike = self._declared.setdefault(cursor.hash, [])
        if not any(one.cursor == cursor for one in alike):
            alike.append(Syntax(cursor, self))
        return next(one for one in alike if one.cursor == cursor)

    @cached_property
    def errors(self) -> list[tuple[str, int, str]]:
        """Each with its file and line."""
        serious = (d for d in self.parsed.diagnostics if d.severity >= cindex.Diagnostic.Error)
        return [
            (getattr(d.location.file, "name", ""), d.location.line, _worded(d)) for d in serious
        ]

    def functions(
        self, within: Syntax | None = None, prefix: str = ""
    ) -> Iterator[tuple[str, Syntax]]:
        """Those of the text itself that have a body, by their full names."""
        for node in (within or self.top).children:
            if node.file != MAIN:
                continue
            if node.kind in ("NAMESPACE", "LINKAGE_SPEC", "UNEXPOSED_DECL"):
                is_named = node.kind == "NAMESPACE" and node.name
                yield from self.functions(node, f"{prefix}{node.name}::" if is_named else prefix)
            elif (
                node.kind in ("FUNCTION_DECL", "FUNCTION_TEMPLATE") and node.cursor.is_definition()
            ):
                yield prefix + node.name, node
