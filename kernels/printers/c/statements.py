"""Prints a function's statements as C. Each line knows the line of the Numba text that it is."""

from typing import NamedTuple

from tilescope.kernels.printers.c.expressions import LEVEL, ExpressionPrinter
from tilescope.kernels.printers.c.names import no_plain_form, spelled, type_name
from tilescope.kernels.printers.c.scopes import assigned, names_in, needed, targets_of
from tilescope.kernels.printers.c.signatures import Signature
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.tree import nodes
from tilescope.kernels.tree.margins import Margins
from tilescope.kernels.tree.nodes import Block, Expression, Variable, as_written, walk
from tilescope.kernels.tree.operations import BARRIER
from tilescope.kernels.tree.types import Array, Type, is_float, space_of

INDENT = "  "
MAX_JOINED = 80  # characters of declarations that share a line


class Line(NamedTuple):
    text: str
    origin: int = 0  # none for a brace, say


def comment(remark: str) -> list[str]:
    """A backslash at its end would take the next line into it."""
    lines = remark.replace("cuda.syncthreads()", "__syncthreads();").replace(" # ", "// ")
    return [f"// {line}".rstrip("\\ ") for line in lines.splitlines()]


class FunctionPrinter(ExpressionPrinter):
    def __init__(
        self, own: Signature, others: dict[str, Signature], is_huge: bool, margins: Margins
    ) -> None:
        super().__init__(own, others, is_huge)
        first, last = own.function.line, own.function.last_line
        self.remarks = {n: said for n, said in margins.remarks.items() if first < n <= last}
        self.indents = margins.indents
        self.types = _types(own.function)

    def parameters(self) -> list[str]:
        own, printed = self.own, []
        for parameter in own.function.parameters:
            name = parameter.name
            if not isinstance(parameter.type, Array):
                default = f" = {self.text(own.defaults[name])}" if name in own.defaults else ""
                printed.append(self.typed(parameter) + default * (not own.results))
                continue
            element = "const " * (name not in own.written) + type_name(parameter.type[0], 0)
            is_flat = parameter.type.space == "global" or name in own.sized
            printed.append(f"{element} {f'*{spelled(name)}' if is_flat else self.with_sides(name)}")
            printed += (f"int {self.text(side)}" for side in own.sides[name] if name in own.sized)
        return printed + [f"{type_name(r.type, r.line)} &{self.text(r)}" for r in own.results]

    def typed(self, variable: Variable) -> str:
        return f"{type_name(self.types[variable.name], variable.line)} {spelled(variable.name)}"

    def with_sides(self, name: str) -> str:
        return spelled(name) + "".join(f"[{self.text(side)}]" for side in self.own.sides[name])

    def block(self, body: Block, outer: set[str]) -> list[Line]:
        """`outer` are the names that are declared already."""
        declared, lines = set(outer), list[Line]()
        body = tuple(node for node in body if not isinstance(node, nodes.Widen))
        for n, node in enumerate(body):
            lines += self.remarks_before(node.line)
            remark = "".join(f"  {said}" for said in comment(self.remarks.pop(node.line, "")))
            if isinstance(node, nodes.If | nodes.For | nodes.While):
                lines += self.declarations(node, needed(body[n + 1 :]), declared)
                lines += [Line("#pragma unroll")] * _must_unroll(node)
                made = self.compound(node, declared)
            else:
                made = [Line(f"{text};", node.line) for text in self.simple(node, declared)]
            lines += [line._replace(text=line.text + remark) for line in made[:1]] + made[1:]
            if isinstance(node, nodes.Return):
                break  # a constant has decided a branch, and the rest is never reached
        return lines + (self.remarks_at_end(body) if body else [])

    def remarks_at_end(self, body: Block) -> list[Line]:
        """Such as a barrier that is commented out."""
        line = max(node.line for node in walk(body[-1])) + 1
        while line in self.remarks and self.indents[line] >= self.indents[body[0].line]:
            line += 1
        return self.remarks_before(line)

    def remarks_before(self, line: int) -> list[Line]:
        earlier = [number for number in self.remarks if number < line]
        return [Line(said, n) for n in earlier for said in comment(self.remarks.pop(n))]

    def declarations(
        self, node: nodes.Statement, later: set[str], declared: set[str]
    ) -> list[Line]:
        """Of what must outlive the braces: for later statements, or for the loop's next trip."""
        if isinstance(node, nodes.For) and node.variable.name in later:
            raise no_plain_form(f"Using `{node.variable.name}` after its loop", node.line)
        names = [name for name in assigned(node) if name in (later | needed((node,))) - declared]
        declared.update(names)
        return [Line(f"{self.typed(Variable(node.line, self.types[n], n))};") for n in names]

    def compound(self, node: nodes.If | nodes.For | nodes.While, declared: set[str]) -> list[Line]:
        if isinstance(node, nodes.For):
            inside = self.block(node.body, declared | {node.variable.name})
            return _under(Line(self.loop_head(node), node.line), inside, node.body)
        word = "if" if isinstance(node, nodes.If) else "while"
        head = Line(f"{word} ({self.text(node.test)})", node.line)
        inside = self.block(node.body, declared)
        if not isinstance(node, nodes.If) or not (other := self.block(node.otherwise, declared)):
            return _under(head, inside, node.body)
        opening = [head._replace(text=f"{head.text} {{"), *indented(inside)]
        if [type(one) for one in node.otherwise] == [nodes.If] and other[0].text.endswith(" {"):
            return [*opening, other[0]._replace(text=f"}} else {other[0].text}"), *other[1:]]
        return [*opening, Line("} else {"), *indented(other), Line("}")]

    def loop_head(self, loop: nodes.For) -> str:
        if set(assigned(*loop.body)) & names_in(loop.variable, loop.stop, loop.step):
            raise no_plain_form("A loop that changes its own counter or bounds", loop.line)
        name, step = spelled(loop.variable.name), self.text(loop.step)
        is_falling = (getattr(as_written(loop.step), "value", None) or 0) < 0
        test = f"{name} {'>' if is_falling else '<'} {self.text(loop.stop, LEVEL['+'])}"
        move = {"1": f"{name}++", "-1": f"{name}--"}.get(step, f"{name} += {step}")
        return f"for (int {name} = {self.text(loop.start)}; {test}; {move})"

    def simple(self, node: nodes.Statement, declared: set[str]) -> list[str]:
        match node:
            case nodes.Assign(
                _, [place], nodes.Call(operation=op, arguments=[_, operand]), True
            ) | nodes.Update(_, place, op, operand) if op.name in (
                "add",
                "subtract",
                "multiply",
            ) or (op.c.endswith(" {}") and not is_float(operand.type)):
                return [f"{self.text(place)} {op.c.split()[1]}= {self.text(operand)}"]
            case nodes.Update(line, place, op, operand):
                return [
                    f"{self.text(place)} = {self.text(nodes.call(op.name, line, place, operand))}"
                ]
            case nodes.Assign(_, [Variable(name=name)], nodes.Allocate(type=Array()) as array):
                declared.add(name)
                return [self.allocation(name, array)]
            case nodes.Assign(_, [nodes.Pack(items=places)], nodes.Invoke() as invoke) if (
                self.others[invoke.function].results
            ):
                new = [(target, "") for target in targets_of(node) if target.name not in declared]
                return [*self.assignments(new, declared), self.invoke(invoke, places)]
            case nodes.Assign(_, [nodes.Pack(items=places)], value):
                return self.in_turn(places, self.parts(value), declared)
            case nodes.Assign(_, [first, *others], value):
                return self.in_turn((first,), (value,), declared) + [
                    text for other in others for text in self.in_turn((other,), (first,), declared)
                ]
            case nodes.Evaluate(_, value):
                return [self.text(value)]
            case nodes.Return(_, Expression() as value) if self.own.results:
                given = self.in_turn(self.own.results, self.parts(value), declared)
                return given + ["return"] * (node not in self.own.function.body)
            case nodes.Return(_, result):
                return [f"return {self.text(result)}" if result else "return"]
            case nodes.Assert(_, test):
                return [f"assert({self.text(test)})"]
            case nodes.Invalid(line, reason):
                raise Refusal(reason, line)
        return ["break" if isinstance(node, nodes.Break) else "continue"]

    def allocation(self, name: str, array: nodes.Allocate) -> str:
        assert isinstance(array.type, Array)
        kind = f"__align__({array.alignment}) " * bool(array.alignment)
        kind += type_name(array.type.element, array.line)
        if array.start:
            element, rest = type_name(array.type.element, array.line), self.with_sides(name)
            kind = f"{element} (*){rest[rest.index(']') + 1 :]}"
            return f"auto {spelled(name)} = ({kind})&dynamic_memory[{self.text(array.start)}]"
        if getattr(array.sides, "value", None) == 0:
            return f"extern __shared__ {kind} {spelled(name)}[]"
        return f"{'__shared__ ' * (array.type.space == 'shared')}{kind} {self.with_sides(name)}"

    def in_turn(
        self, places: tuple[Expression, ...], values: tuple[Expression, ...], declared: set[str]
    ) -> list[str]:
        """Python assigns all at once, so no value may need what an earlier place held."""
        for n, place in enumerate(places):
            if isinstance(place.type, Array):
                raise no_plain_form("Assigning a slice or a view", place.line)
            if names_in(place) & names_in(*values[n + 1 :]):
                raise no_plain_form("Exchanging values in one assignment", place.line)
        pairs = [(place, self.text(value)) for place, value in zip(places, values, strict=True)]
        return self.assignments([(p, text) for p, text in pairs if text != self.text(p)], declared)

    def assignments(self, pairs: list, declared: set[str]) -> list[str]:
        """Declarations of one type share a statement, as in `int y = t / T, x = t % T`."""
        made, last = list[str](), None
        for place, value in pairs:
            is_new = isinstance(place, Variable) and place.name not in declared
            kind = type_name(self.types[place.name], place.line) + " " if is_new else ""
            text = self.text(place) + f" = {value}" * bool(value)
            is_joined = kind and kind == last and len(made[-1] + text) < MAX_JOINED
            made.append(f"{made.pop()}, {text}" if is_joined else kind + text)
            last = kind
            declared.update([place.name] if is_new else [])
        return made


def indented(lines: list[Line]) -> list[Line]:
    return [line._replace(text=INDENT + line.text) for line in lines]


def _under(head: Line, inside: list[Line], body: Block) -> list[Line]:
    """One statement goes without braces, so that the text is no longer than Numba's."""
    outermost = [line.text for line in inside if not line.text.startswith(INDENT)]
    if (
        len(outermost) == 1
        and not outermost[0].startswith("//")
        and not any(
            isinstance(node, nodes.Assign) and targets_of(node) and not node.compound
            for node in body
        )
    ):
        return [head, *indented(inside)]
    return [head._replace(text=f"{head.text} {{"), *indented(inside), Line("}")]


def _must_unroll(loop: nodes.Statement) -> bool:
    """nvcc unrolls small loops by itself, but leaves the loop over k round an outer product."""
    if not isinstance(loop, nodes.For) or not isinstance(loop.stop, nodes.Constant):
        return False
    inside = list(walk(*loop.body))
    if any(getattr(node, "operation", None) is BARRIER for node in inside):
        return False
    if any(isinstance(node, nodes.Call) and node.operation.fragments for node in inside):
        return True
    sums = (node.place for node in inside if isinstance(node, nodes.Update))
    if _places_in("local", *sums) and _places_in("shared", *loop.body):
        return True
    # Rolled, a loop that hands a helper a part of a local array would put that array in memory.
    passed = _places_in("local", *(node for node in inside if isinstance(node, nodes.Invoke)))
    return any(loop.variable.name in names_in(*place.indices) for place in passed)


def _places_in(space: str, *parts: nodes.Node) -> list[nodes.Index]:
    return [
        n for n in walk(*parts) if isinstance(n, nodes.Index) and space_of(n.array.type) == space
    ]


def _types(function: nodes.Function) -> dict[str, Type]:
    """Each name's one type: the widest, where paths that typed it differently meet."""
    everything = list(walk(function))
    narrow = {(n.source.name, n.source.type) for n in everything if isinstance(n, nodes.Widen)}
    types: dict[str, Type] = {}
    for node in everything:
        if isinstance(node, Variable) and (node.name, node.type) not in narrow:
            kinds = {getattr(k, "kind", "") for k in (types.get(node.name, node.type), node.type)}
            if len(kinds - {"uint", "bool"}) > 1:
                raise no_plain_form(f"Using `{node.name}` for two kinds of value", node.line)
            both = types.get(node.name, node.type), node.type
            types[node.name] = max(both, key=lambda kind: getattr(kind, "bytes", 0))
    return types
