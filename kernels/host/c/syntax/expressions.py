"""Parses expressions and the names of types, which contain each other."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Self

from .. import nodes
from ..nodes import Expression, TypeName
from ..tokens import Token
from .reader import ParseError, TokenReader

BASIC_TYPE_WORDS = frozenset(
    ["void", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double"]
)
SPECIFIERS = frozenset(
    [
        "const",
        "constexpr",
        "consteval",
        "static",
        "extern",
        "inline",
        "volatile",
        "register",
        "mutable",
        "virtual",
        "explicit",
        "friend",
        "typename",
        "struct",
        "class",
        "union",
        "enum",
        "thread_local",
        "__global__",
        "__device__",
        "__host__",
        "__shared__",
        "__constant__",
        "__managed__",
        "__forceinline__",
        "__inline__",
        "__noinline__",
        "__restrict__",
        "__restrict",
        "restrict",
    ]
)
ATTRIBUTES = ("__launch_bounds__", "__attribute__", "__align__", "alignas", "__declspec")
_CASTS = ("static_cast", "reinterpret_cast", "const_cast", "dynamic_cast")
_STATEMENT_WORDS = frozenset(
    ["if", "else", "for", "while", "do", "switch", "case", "return", "break", "continue", "goto"]
)
_NOT_TYPES = _STATEMENT_WORDS | {"new", "delete", "sizeof", "throw", "operator", "template"}
# The binary operators, from the loosest to the tightest.
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {symbol: level for level, row in enumerate(_LEVELS, 1) for symbol in row.split()}
_ASSIGNMENTS = frozenset(["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="])
_CONSTANTS = {
    "true": (1, "bool"),
    "false": (0, "bool"),
    "nullptr": (0, "long"),
    "NULL": (0, "long"),
}
_INTEGER = re.compile(r"(0x[\da-f]{1,16}|0b[01]{1,64}|0[0-7]{0,22}|[1-9]\d{0,19})([ulz]{0,3})")
_MAX_NESTING = 40
ONE = nodes.Literal(1, "int")


class ExpressionParser(TokenReader):
    def __init__(self, tokens: Sequence[Token], type_names: set[str]) -> None:
        super().__init__(tokens)
        self.type_names = type_names  # known to be types, which settles what `(a) - b` means
        self.nesting = 0

    def parser_of(self, tokens: Sequence[Token]) -> Self:
        """Returns a parser like this one for some other tokens."""
        parser = object.__new__(type(self))
        parser.__dict__.update(self.__dict__)
        TokenReader.__init__(parser, tokens)
        return parser

    # Types

    def specifiers(self) -> set[str]:
        """Takes any words such as `const` and `static`, and skips attributes."""
        found = set()
        while True:
            word = self.peek()
            if word in SPECIFIERS:
                found.add("const" if word == "constexpr" else word)
                self.position += 1
                if word == "extern" and self.token.kind == "string":
                    self.position += 1
            elif word in ATTRIBUTES:
                self.position += 1
                self.take_bracketed()
            elif word == "[" and self.peek(1) == "[":
                self.take_bracketed()
            else:
                return found

    def base_type(self) -> TypeName:
        """Parses a type up to its stars."""
        specifiers = self.specifiers()
        words = []
        while self.peek() in BASIC_TYPE_WORDS:
            words.append(self.take().text)
            specifiers |= self.specifiers()
        if words:
            return TypeName(_basic_type(words), specifiers=frozenset(specifiers))
        if self.peek() in _NOT_TYPES:
            raise ParseError
        name = self.qualified_name(is_type=True)
        if name.name == "decltype":
            self.take_bracketed()
        return TypeName(name.name, name.arguments, frozenset(specifiers | self.specifiers()))

    def with_stars(self, base: TypeName) -> TypeName:
        """Takes the `*` and `&` that follow a base type."""
        while self.peek() in ("*", "&", "&&"):
            if self.take().text == "*":
                base = replace(base, pointers=base.pointers + 1)
            else:
                base = replace(base, is_reference=True)
            if "__global__" in self.specifiers():
                raise ParseError
        return base

    def with_sides(self, base: TypeName) -> TypeName:
        """Takes the `[N][M]` that follows a declared name."""
        sides = []
        while self.accept("["):
            sides.append(None if self.peek() == "]" else self.expression())
            self.expect("]")
        return replace(base, sides=tuple(sides)) if sides else base

    def type_name(self) -> TypeName:
        """Parses a type that declares no name, as in a cast."""
        written = self.with_stars(self.base_type())
        if (self.peek(), self.peek(1), self.peek(2)) == ("(", "*", ")"):
            self.position += 3
            written = replace(written, points_to_array=True)
        return self.with_sides(written)

    def type_or_expression(self) -> TypeName | Expression:
        """Parses an argument of a template or of `sizeof`. A lone unknown name is a `Name`."""
        start = self.position
        try:
            written = self.type_name()
            if self.peek() in (",", ")", "") and self._is_surely_type(written):
                return written
        except ParseError:
            pass
        self.position = start
        return self.assignment()

    def _is_surely_type(self, written: TypeName) -> bool:
        if written.pointers or written.specifiers or written.points_to_array:
            return True
        return written.name.split()[0] in BASIC_TYPE_WORDS or written.name in self.type_names

    def qualified_name(self, is_type: bool = False) -> nodes.Name:
        """Parses a name such as `std::vector<float>`."""
        self.accept("::")
        parts = [self.take_name()]
        arguments = self._template_arguments(is_type)
        while self.peek() == "::" and self.tokens[self.position + 1].kind == "name":
            if self.peek(1) == "operator":
                break
            self.position += 1
            parts.append(self.take_name())
            arguments = self._template_arguments(is_type)
        return nodes.Name(parts[-1], "::".join(parts[:-1]), arguments)

    def _template_arguments(self, is_type: bool) -> tuple[TypeName | Expression, ...]:
        """Parses `<...>` if it follows, and if what comes after it rules out a comparison."""
        if self.peek() != "<":
            return ()
        start = self.position
        inside = self.take_angled()
        may_follow = is_type or self.peek() in ("(", "<<<", "::", "{", ",", ")", ";", "}", "")
        if inside is not None and may_follow:
            parser = self.parser_of(inside)
            parser.nesting += 4  # a failed attempt is repeated, so templates may nest less deeply
            arguments = []
            try:
                while not parser.is_at_end:
                    arguments.append(parser.type_or_expression())
                    if not parser.is_at_end:
                        parser.expect(",")
                return tuple(arguments)
            except ParseError:
                if is_type:  # such as `std::function<void(int)>`, whose arguments do not matter
                    return ()
        self.position = start
        return ()

    # Expressions

    def expression(self) -> Expression:
        result = self.assignment()
        while self.accept(","):
            result = nodes.Binary(",", result, self.assignment())
        return result

    def assignment(self) -> Expression:
        """Parses an expression that has no comma at its top level."""
        if self.nesting > _MAX_NESTING:
            raise ParseError
        self.nesting += 1
        try:
            left = self._binary(1)
            if self.accept("?"):
                if_true = self.expression()
                self.expect(":")
                return nodes.Conditional(left, if_true, self.assignment())
            if self.peek() in _ASSIGNMENTS:
                return nodes.Assignment(self.take().text[:-1], left, self.assignment())
            return left
        finally:
            self.nesting -= 1

    def _binary(self, lowest_level: int) -> Expression:
        left = self._unary()
        while (level := PRECEDENCE.get(self.peek(), 0)) >= lowest_level:
            left = nodes.Binary(self.take().text, left, self._binary(level + 1))
        return left

    def _unary(self) -> Expression:
        text = self.peek()
        if text in ("-", "+", "!", "~", "*", "&"):
            self.position += 1
            return nodes.Unary(text, self._unary())
        if text in ("++", "--"):
            self.position += 1
            return nodes.Assignment(text[0], self._unary(), ONE)
        if text == "(" and (cast := self._cast()):
            return cast
        if text == "sizeof":
            self.position += 1
            if not self.accept("("):
                return nodes.SizeOf(self._unary())
            operand = self.type_or_expression()
            self.expect(")")
            return nodes.SizeOf(operand)
        if text == "new":
            return self._new()
        if text == "delete":
            self.position += 1
            if self.peek() == "[":
                self.take_bracketed()
            return nodes.Call(nodes.Name("free"), [self._unary()])
        return self._postfix()

    def _cast(self) -> Expression | None:
        """Parses `(type) operand`, or returns None if the bracket begins something else."""
        start = self.position
        self.position += 1
        try:
            written = self.type_name()
            self.expect(")")
            is_operand_next = self.token.kind in ("name", "number", "macro")
            is_cast = self._is_surely_type(written) or (is_operand_next and not written.sides)
        except ParseError:
            is_cast = False
        if is_cast:
            return nodes.Cast(written, self._unary())
        self.position = start
        return None

    def _new(self) -> Expression:
        self.expect("new")
        if self.peek() == "(":  # `new (std::nothrow)`
            self.take_bracketed()
        written = self.with_sides(self.with_stars(self.base_type()))
        count = written.sides[0] if written.sides else None
        initialiser = self.braces() if self.peek() in ("(", "{") else None
        return nodes.New(replace(written, sides=written.sides[1:]), count, initialiser)

    def _postfix(self) -> Expression:
        line = self.token.line
        result = self._primary()
        while True:
            if self.accept("("):
                result = nodes.Call(result, self._list(")"))
            elif self.accept("["):
                result = nodes.Subscript(result, self.expression())
                self.expect("]")
            elif self.peek() in (".", "->"):
                owner = result if self.take().text == "." else nodes.Unary("*", result)
                self.accept("template")
                result = nodes.Member(owner, self.take_name(), self._template_arguments(False))
            elif self.peek() in ("++", "--"):
                result = nodes.Assignment(self.take().text[0], result, ONE, gives_old_value=True)
            elif self.accept("<<<"):
                configuration = self._list(">>>")
                self.expect("(")
                result = nodes.Launch(line, result, configuration, self._list(")"))
            else:
                return result

    def _list(self, closing: str) -> list[Expression]:
        items = []
        while not self.accept(closing):
            items.append(self.assignment())
            if self.peek() != closing:
                self.expect(",")
        return items

    def braces(self) -> nodes.Braces:
        """Parses a list in curly or in round brackets."""
        if self.accept("("):
            return nodes.Braces(self._list(")"), is_round=True)
        self.expect("{")
        items, designators = [], []
        while self.accept("."):
            designators.append(self.take_name())
            self.accept("=")
            items.append(self.assignment())
            self.accept(",")
        return nodes.Braces(items + self._list("}"), tuple(designators))

    def _primary(self) -> Expression:
        token = self.token
        if token.kind == "name" or token.text == "::":
            return self._named()
        if token.text == "{":
            return self.braces()
        if token.text == "[":
            return self.lambda_expression()
        self.take()
        if token.macro:
            parser = self.parser_of(token.macro.tokens)
            value = parser.assignment()
            parser.expect("")
            return nodes.MacroUse(token.macro.name, token.macro.line, value)
        if token.kind == "number":
            return _number(token.text)
        if token.kind == "character":
            return nodes.Literal(ord(token.text[-2]) % 128, "char")
        if token.kind == "string":
            while self.token.kind == "string" or self.peek().startswith("PRI"):
                self.position += 1
            return nodes.String(token.text[1:-1])
        if token.text != "(":
            raise ParseError
        inner = self.expression()
        self.expect(")")
        return inner

    def _named(self) -> Expression:
        word = self.peek()
        if word in _CONSTANTS:
            self.position += 1
            return nodes.Literal(*_CONSTANTS[word])
        if word in _STATEMENT_WORDS:
            raise ParseError
        if word in BASIC_TYPE_WORDS:
            return nodes.Cast(self.base_type(), self.braces())
        if word in _CASTS:
            self.position += 1
            written = self.parser_of(self.take_angled() or ()).type_name()
            return nodes.Cast(written, self.braces())
        name = self.qualified_name()
        if name.name in self.type_names and self.peek() in ("(", "{"):
            return nodes.Cast(TypeName(name.name, name.arguments), self.braces())
        if self.peek() == "{" and (name.qualifier or name.arguments):
            return nodes.Call(name, [self.braces()])
        return name

    def lambda_expression(self) -> Expression:
        """Parses a lambda. That needs the parser of declarations, which overrides this."""
        raise ParseError


def _basic_type(words: list[str]) -> str:
    """Returns one spelling for each basic type: `long long unsigned int` is "unsigned long"."""
    for word in ("void", "bool", "float", "double", "char", "short", "long", "int"):
        if word in words:
            break
    return f"unsigned {word}" if "unsigned" in words else word


@lru_cache(maxsize=1024)
def _number(text: str) -> nodes.Literal:
    text = text.lower().replace("'", "")
    if match := _INTEGER.fullmatch(text):
        digits, suffix = match.groups()
        is_decimal = digits[0] != "0"
        value = int(digits, 8) if digits.isdigit() and not is_decimal else int(digits, 0)
        may_be_unsigned = "u" in suffix or not is_decimal
        bits = 32 if may_be_unsigned else 31
        width, sign_bit = ("long", 63) if suffix.strip("u") or value >> bits else ("int", 31)
        is_unsigned = "u" in suffix or value >> sign_bit
        return nodes.Literal(value % 2**64, f"unsigned {width}" if is_unsigned else width)
    try:
        return nodes.Literal(float(text.rstrip("fl")), "float" if text[-1] == "f" else "double")
    except ValueError:
        raise ParseError from None
