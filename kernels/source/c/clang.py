"""Parses CUDA C with libclang, and wraps clang's syntax tree for the rest of the C front end.

`TranslationUnit` parses a text, and `Syntax` is one node of the result. The parser sees no real
files and needs no CUDA toolkit. It gets the user's text, the headers that came with the text, and
prelude.h, which declares CUDA's built-in names.
"""

import ctypes
import posixpath
import re
import sys
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from clang import cindex
from clang.cindex import Cursor

from ...refusal import Refusal
from .c_types import CType, from_clang
from .library import declarations_for

_PACKAGE_FOLDER = Path(__file__).parent
# The made-up folder that the parser sees. Its path must be absolute, so on Windows it has a drive.
_VIRTUAL_FOLDER = "C:/text" if sys.platform == "win32" else "/text"
USER_FILE = f"{_VIRTUAL_FOLDER}/main.cu"  # the user's text
PRELUDE_FILE = f"{_VIRTUAL_FOLDER}/prelude.h"
_PRELUDE_TEXT = (_PACKAGE_FOLDER / "prelude.h").read_text(encoding="utf-8")
# The target is fixed, so that a text means the same on every machine. It must not be left to
# default to macOS or Windows, where clang applies each flag twice and so includes prelude.h twice.
_FLAGS = f"""--target=x86_64-unknown-linux-gnu
    -x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -nostdinc
    -std=c++20 -w -ferror-limit=0 -fno-spell-checking -Wno-c++11-narrowing -Wno-register
    -include {PRELUDE_FILE}"""
_KEEP_GOING = 0x200  # CXTranslationUnit_KeepGoing: a missing header does not end the parse
_MAX_PARSE_SECONDS = 2.5  # processor time; about 20 times what a long file needs
_POLL_SECONDS = 0.05  # how often a running parse is checked against _MAX_PARSE_SECONDS
_QUOTED_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)"([^"\n]+)"', re.M)
# Matches the `kind` of a node that is an expression or a statement.
_EXPRESSION_OR_STATEMENT = re.compile(r"EXPR|STMT|OPERATOR|LITERAL|UNKNOWN")
_VARIABLE_AND_TYPE_KINDS = ("VAR_DECL", "TYPEDEF_DECL", "TYPE_ALIAS_DECL", "STRUCT_DECL")
_CONTINUE_VISIT = 1  # CXChildVisit_Continue: go on to the next sibling

# Operators in the order of libclang's CXBinaryOperatorKind and CXUnaryOperatorKind.
# fmt: off
_BINARY_OPERATORS = (
    "invalid", ".*", "->*", "*", "/", "%", "+", "-", "<<", ">>", "<=>", "<", ">", "<=", ">=", "==",
    "!=", "&", "^", "|", "&&", "||", "=", "*=", "/=", "%=", "+=", "-=", "<<=", ">>=", "&=", "^=",
    "|=", ",",
)
_UNARY_OPERATORS = (
    "invalid", "x++", "x--", "++", "--", "&", "*", "+", "-", "~", "!", "real", "imag", "extension",
    "await",
)
# fmt: on
INCREMENTS = ("++", "x++")  # prefix and postfix
DECREMENTS = ("--", "x--")
# The kinds of result from libclang's evaluator of constants.
_EVALUATED_INTEGER = 1  # CXEval_Int
_EVALUATED_FLOAT = 2  # CXEval_Float


@cache
def _libclang() -> Any:
    """Returns the shared library, with signatures for the calls that its Python wrapper lacks."""
    library = cindex.conf.lib
    handle = ctypes.c_void_p
    for name, parameter_type, result_type in [
        ("getCursorBinaryOperatorKind", Cursor, ctypes.c_int),
        ("getCursorUnaryOperatorKind", Cursor, ctypes.c_int),
        ("isInvalidDeclaration", Cursor, ctypes.c_uint),
        ("Cursor_Evaluate", Cursor, handle),
        ("EvalResult_getKind", handle, ctypes.c_int),
        ("EvalResult_getAsLongLong", handle, ctypes.c_longlong),
        ("EvalResult_getAsDouble", handle, ctypes.c_double),
        ("EvalResult_dispose", handle, None),
    ]:
        function = getattr(library, f"clang_{name}")
        function.argtypes = [parameter_type]
        function.restype = result_type
    printer = library.clang_getCursorPrettyPrinted
    printer.argtypes = [Cursor, handle]
    printer.restype = cindex._CXString
    printer.errcheck = cindex._CXString.from_result  # converts the result to a `str`
    return library


@cindex.callbacks["cursor_visit"]
def _append_child(child: Any, parent: Any, children: list[Any]) -> int:
    children.append(child)
    return _CONTINUE_VISIT


def _children_of(cursor: Any) -> list[Any]:
    """Does the work of `cursor.get_children()`, without its slow check of each child."""
    children: list[Any] = []
    _libclang().clang_visitChildren(cursor, _append_child, children)
    for child in children:
        child._tu = cursor._tu  # the wrapper's reference that keeps the parsed text alive
    return children


class Syntax:
    """A node of clang's syntax tree: a declaration, a statement or an expression.

    `kind` is the name of libclang's CursorKind, such as "FOR_STMT". An implicit conversion has the
    kind "UNEXPOSED_EXPR", and a use of a name has the kind "DECL_REF_EXPR".
    """

    def __init__(self, cursor: Any, unit: "TranslationUnit") -> None:
        self.cursor = cursor  # a `clang.cindex.Cursor`, which is libclang's handle for a node
        self.unit = unit
        try:
            self.kind: str = cursor.kind.name
        except ValueError:  # a kind that is newer than the Python wrapper
            self.kind = "UNKNOWN"

    @cached_property
    def name(self) -> str:
        return self.cursor.spelling

    @cached_property
    def type(self) -> CType:
        return self.unit.type_of(self.cursor)

    @cached_property
    def children(self) -> list["Syntax"]:
        return [Syntax(child, self.unit) for child in _children_of(self.cursor)]

    @cached_property
    def parts(self) -> list["Syntax"]:
        """The children that are expressions or statements, and not attributes or type names."""
        return [child for child in self.children if _EXPRESSION_OR_STATEMENT.search(child.kind)]

    def children_of_kind(self, kind: str) -> list["Syntax"]:
        return [child for child in self.children if child.kind == kind]

    @property
    def parameters(self) -> list["Syntax"]:
        """The parameters of a function."""
        return self.children_of_kind("PARM_DECL")

    @property
    def body(self) -> "Syntax | None":
        """The body of a function, or None if this is only a prototype."""
        return next(iter(self.children_of_kind("COMPOUND_STMT")), None)

    @property
    def arguments(self) -> list["Syntax"]:
        """The arguments of a call, including those that are left to their defaults."""
        return [Syntax(argument, self.unit) for argument in self.cursor.get_arguments()]

    @property
    def is_default_argument(self) -> bool:
        """Whether this argument was left out of its call. clang gives such a node an empty span."""
        return self.span == (0, 0)

    @property
    def is_shared(self) -> bool:
        """Whether this variable is declared `__shared__`."""
        return bool(self.children_of_kind("CUDASHARED_ATTR"))

    @property
    def is_invalid(self) -> bool:
        """Whether an error made clang give up on this declaration."""
        return bool(_libclang().clang_isInvalidDeclaration(self.cursor))

    def walk(self) -> list["Syntax"]:
        """Returns this node and its descendants in preorder."""
        visited = []
        stack = [self]
        while stack:
            node = stack.pop()
            visited.append(node)
            stack += reversed(node.children)
        return visited

    @cached_property
    def _position(self) -> tuple[str, int]:
        return self.unit.position_of(self.cursor)

    @property
    def file(self) -> str:
        file, _ = self._position
        return file

    @property
    def line(self) -> int:
        """The line that stands for this node, such as that of a declaration's name."""
        _, line = self._position
        return line

    @cached_property
    def lines(self) -> range:
        """The numbers of the lines that this node covers."""
        return range(self.cursor.extent.start.line, self.cursor.extent.end.line + 1)

    @cached_property
    def span(self) -> tuple[int, int]:
        """The byte offsets in the file at which this node starts and ends."""
        return self.cursor.extent.start.offset, self.cursor.extent.end.offset

    @property
    def text(self) -> str:
        """The node's source text. For a node that a macro expands to, this is the macro's use."""
        start, end = self.span
        return self.unit.files.get(self.file, b"")[start:end].decode(errors="replace")

    @cached_property
    def printed(self) -> str:
        """The declaration as clang would write it, with its macros expanded."""
        default_style = None
        return _libclang().clang_getCursorPrettyPrinted(self.cursor, default_style)

    @cached_property
    def referenced(self) -> "Syntax | None":
        """The declaration that this name or call refers to. Every use gives the same object."""
        cursor = self.cursor.referenced
        if cursor is None:
            return None
        return self.unit.canonical_node(cursor.get_definition() or cursor)

    @property
    def canonical(self) -> "Syntax":
        """The one object that stands for this declaration, so that it can be a dictionary's key."""
        return self.unit.canonical_node(self.cursor)

    @cached_property
    def operator(self) -> str:
        """The operator's symbol, or "" for another node. Postfix `++` is spelled "x++"."""
        if self.kind == "UNARY_OPERATOR":
            return _UNARY_OPERATORS[_libclang().clang_getCursorUnaryOperatorKind(self.cursor)]
        if self.kind in ("BINARY_OPERATOR", "COMPOUND_ASSIGNMENT_OPERATOR"):
            return _BINARY_OPERATORS[_libclang().clang_getCursorBinaryOperatorKind(self.cursor)]
        return ""

    @property
    def is_update(self) -> bool:
        """Whether this expression reads a variable and writes it back, as `+=` and `++` do."""
        is_compound = self.kind == "COMPOUND_ASSIGNMENT_OPERATOR"
        return is_compound or self.operator in INCREMENTS + DECREMENTS

    @cached_property
    def constant(self) -> int | float | None:
        """The expression's value, if clang can evaluate it at compile time."""
        library = _libclang()
        result = library.clang_Cursor_Evaluate(self.cursor)
        if not result:
            return None
        value = None
        result_kind = library.clang_EvalResult_getKind(result)
        if result_kind == _EVALUATED_INTEGER:
            value = library.clang_EvalResult_getAsLongLong(result)
        elif result_kind == _EVALUATED_FLOAT:
            value = library.clang_EvalResult_getAsDouble(result)
        library.clang_EvalResult_dispose(result)
        if isinstance(value, int) and self.type.kind == "uint" and self.type.bytes < 8:
            # libclang returns a signed number, such as -1 for 0xFFFFFFFFu. A 64-bit value is left
            # signed, because that is how the typed tree holds it.
            bits = 8 * self.type.bytes
            return value % (1 << bits)
        return value

    @property
    def is_wrapper(self) -> bool:
        """Whether this node is a pair of parentheses or an implicit conversion."""
        return self.kind in ("UNEXPOSED_EXPR", "PAREN_EXPR") and len(self.parts) == 1

    @property
    def is_wrapper_or_cast(self) -> bool:
        return self.is_wrapper or "CAST_EXPR" in self.kind

    @property
    def unwrapped(self) -> "Syntax":
        """The expression inside any parentheses and implicit conversions."""
        return self.parts[0].unwrapped if self.is_wrapper else self


class ClangError(NamedTuple):
    """An error that the parser reported."""

    file: str
    line: int
    message: str
    # A call matched no overload, and the prelude, which omits some of CUDA's, declares that name.
    has_candidate_in_prelude: bool


class TranslationUnit:
    """A parsed text. `headers` maps relative paths to texts, and `macros` act as `-D` flags.

    `python_text` is the Python program in whose strings the code was found, if there is one.
    """

    def __init__(
        self,
        code: str,
        headers: Mapping[str, str],
        macros: Mapping[str, object],
        python_text: str = "",
    ) -> None:
        texts = {
            f"{_VIRTUAL_FOLDER}/{name}": _with_full_includes(text, posixpath.dirname(name), headers)
            for name, text in headers.items()
        }
        texts[USER_FILE] = _with_full_includes(code, folder="", headers=headers)
        texts[PRELUDE_FILE] = _PRELUDE_TEXT + declarations_for("\n".join(texts.values()))
        self.python_text = python_text
        self.files = {name: text.encode(errors="replace") for name, text in texts.items()}
        # no_files.json is an empty virtual file system that hides the real one, so an #include
        # cannot read from the disk.
        flags = [*_FLAGS.split(), "-ivfsoverlay", str(_PACKAGE_FOLDER / "no_files.json")]
        flags += [f"-D{name}={value}" for name, value in macros.items()]
        self._clang_unit = _parse(flags, list(self.files.items()))
        self._file_names: dict[int | None, str] = {None: ""}  # by the address of libclang's handle
        self._types: dict[int, CType] = {}  # by the address of clang's own record of the type
        self._root = Syntax(self._clang_unit.cursor, self)
        # The nodes that `canonical_node` has returned, by the hash of their cursors.
        self._declarations_by_hash: dict[int, list[Syntax]] = {}

    def canonical_node(self, cursor: Any) -> Syntax:
        """Returns the node of a declaration, which is the same object on every call.

        libclang makes a new cursor for each query. So the node is found by comparing `cursor` with
        the earlier cursors that have the same hash.
        """
        bucket = self._declarations_by_hash.setdefault(cursor.hash, [])
        for node in bucket:
            if node.cursor == cursor:
                return node
        bucket.append(Syntax(cursor, self))
        return bucket[-1]

    @cached_property
    def errors(self) -> list[ClangError]:
        return [
            ClangError(
                _file_name(diagnostic.location),
                diagnostic.location.line,
                _message_with_hint(diagnostic),
                _has_candidate_in_prelude(diagnostic),
            )
            for diagnostic in self._clang_unit.diagnostics
            if diagnostic.severity >= cindex.Diagnostic.Error
        ]

    def position_of(self, cursor: Any) -> tuple[str, int]:
        """Returns a node's file and line. libclang's Python wrapper takes several times as long."""
        file = cindex.c_object_p()
        line = ctypes.c_uint()
        # The two results that are not asked for are the column and the byte offset.
        _libclang().clang_getInstantiationLocation(
            cursor.location, ctypes.byref(file), ctypes.byref(line), None, None
        )
        address = ctypes.addressof(file.contents) if file else None
        if address not in self._file_names:
            self._file_names[address] = _file_name(cursor.location)
        return self._file_names[address], line.value

    def type_of(self, cursor: Any) -> CType:
        """Returns a node's type. Many nodes share a type, which is converted only once."""
        clang_type = cursor.type
        address = clang_type.data[0]
        if address not in self._types:
            self._types[address] = from_clang(clang_type)
        return self._types[address]

    @cached_property
    def _top_level(self) -> list[tuple[str, Syntax]]:
        """The declarations outside functions and the prelude, each with its namespace's prefix."""
        return list(_declarations_in(self._root, prefix=""))

    @cached_property
    def device_declarations(self) -> list[Syntax]:
        """The global variables, types and device functions outside the prelude, in order."""
        return [
            node
            for _, node in self._top_level
            if node.kind in _VARIABLE_AND_TYPE_KINDS or node.children_of_kind("CUDADEVICE_ATTR")
        ]

    def functions(self) -> Iterator[tuple[str, Syntax]]:
        """Yields the qualified name and the node of each function defined in the user's text."""
        for prefix, node in self._top_level:
            is_function = node.kind in ("FUNCTION_DECL", "FUNCTION_TEMPLATE")
            if is_function and node.file == USER_FILE and node.cursor.is_definition():
                yield prefix + node.name, node


def _declarations_in(scope: Syntax, prefix: str) -> Iterator[tuple[str, Syntax]]:
    """Yields each declaration in a scope and its namespaces, after a prefix such as "ns::"."""
    for node in scope.children:
        if node.file == PRELUDE_FILE:
            continue
        if node.kind == "NAMESPACE" and node.name:
            yield from _declarations_in(node, f"{prefix}{node.name}::")
        elif node.kind in ("NAMESPACE", "LINKAGE_SPEC", "UNEXPOSED_DECL"):
            # An unnamed namespace or an `extern "C"` block adds nothing to the name.
            yield from _declarations_in(node, prefix)
        else:
            yield prefix, node


def _file_name(location: Any) -> str:
    """Returns the path of the file that a location lies in, or "" if it lies in none."""
    return getattr(location.file, "name", "")


def _has_candidate_in_prelude(diagnostic: Any) -> bool:
    """Returns whether clang's notes on an error list a function of the prelude as a candidate."""
    for note in diagnostic.children:
        is_candidate = note.spelling.startswith(("candidate function", "candidate template"))
        if is_candidate and _file_name(note.location) == PRELUDE_FILE:
            return True
    return False


def _message_with_hint(diagnostic: Any) -> str:
    """Returns clang's message, followed by the likely cause where one is known."""
    message = diagnostic.spelling
    if re.match(r"function definition is not allowed|expected '}'", message):
        return f"{message}, so a `}}` is missing above"
    for note in diagnostic.children:
        if "not viable" in note.spelling:  # says why a call matches no overload
            return f"{message}; {note.spelling}"
    return message


def _parse(flags: list[str], files: list[tuple[str, bytes]]) -> Any:
    """Runs libclang on files in memory, and raises `Refusal` if the parse takes too long.

    libclang cannot be interrupted, so it runs in a daemon thread, which is abandoned at the limit.
    That thread does not run for long: a user's text is parsed in a short-lived child process.
    """
    results: list[Any] = []

    def run() -> None:
        with suppress(cindex.TranslationUnitLoadError):
            results.append(cindex.Index.create().parse(USER_FILE, flags, files, _KEEP_GOING))

    started = time.process_time()
    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    while worker.is_alive() and time.process_time() - started < _MAX_PARSE_SECONDS:
        worker.join(timeout=_POLL_SECONDS)
    if not results:
        raise Refusal("The parser gave up: a macro or a template may expand without end.")
    return results[0]


def _with_full_includes(text: str, folder: str, headers: Collection[str]) -> str:
    """Rewrites each #include of one of `headers` to a full path. `text` lies in `folder`.

    The parser finds a file in memory only by the exact spelling of its path. Without the rewrite it
    would not find "../a.h", nor on Windows any path that it had joined with backslashes.
    """

    def rewritten(include: re.Match[str]) -> str:
        directive, path = include.groups()
        name = posixpath.normpath(posixpath.join(folder, path))
        return f'{directive}"{_VIRTUAL_FOLDER}/{name}"' if name in headers else include[0]

    return _QUOTED_INCLUDE.sub(rewritten, text)
