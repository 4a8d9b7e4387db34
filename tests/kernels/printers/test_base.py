"""The printers' shared base: brackets in each language, and a third language built on it."""

import pytest

from tests.support.kernels import NAIVE, edited, launch_of
from tilescope.kernels.printers import python
from tilescope.kernels.printers.base import Printed
from tilescope.kernels.printers.c.cuda import CudaPrinter
from tilescope.kernels.printers.c.signatures import signatures_of
from tilescope.kernels.printers.c.statements import CStylePrinter
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.tree.margins import SourceNotes
from tilescope.kernels.tree.nodes import Variable
from tilescope.kernels.tree.types import FLOAT32, INT64


class WgslSketch(CStylePrinter):
    """Enough of WGSL to show that the C-style printer leaves room for another language."""

    LANGUAGE = "WGSL"
    JOINS_DECLARATIONS = False
    BRACES_ARE_OPTIONAL = False
    REGISTERS = {"threadIdx": "local_id", "blockIdx": "group_id", "blockDim": "group_size"}

    def type_name(self, value_type, line):
        return {INT64: "i32", FLOAT32: "f32"}[value_type]

    def declaration(self, type_name, name):
        return f"var {name}: {type_name}"

    def allocation(self, name, array):
        raise self.refusal("An array", array.line)

    def conversion(self, type_name, value):
        return Printed(f"{type_name}({self.expression(value)})")

    def select(self, node):
        return Printed(f"select({self.comma_separated((node.if_false, node.if_true, node.test))})")

    def spelling(self, operation):
        register, _, axis = operation.name.partition(".")
        if register in self.REGISTERS:
            return f"i32({self.REGISTERS[register]}.{axis})"
        return super().spelling(operation)


def body(printer_class, text):
    launch = launch_of(text)
    sizes = {size: Variable(0, INT64, size) for size in "MNK"}
    signatures = signatures_of(launch, sizes, sizes_are_constants=False)
    printer = printer_class(launch.kernel.name, signatures, SourceNotes())
    return [line.text for line in printer.function_body()]


def with_statement(statement):
    return edited(NAIVE, "        C[i, j]", f"        {statement}\n        C[i, j]")


@pytest.mark.parametrize(
    "written, in_numba, in_c",
    [
        ("(i * j) + (i)", "i * j + i", "i * j + i"),
        ("(i + j) * i", "(i + j) * i", "(i + j) * i"),
        ("i - (j - i)", "i - (j - i)", "i - (j - i)"),
        ("i + (j + i)", "i + (j + i)", "i + j + i"),
        ("-(i + j)", "-(i + j)", "-(i + j)"),
        ("i & j + 1", "i & j + 1", "i & (j + 1)"),
        ("not i < j", "not i < j", "!(i < j)"),
        ("i < 1 or j < 1 and i < j", "i < 1 or (j < 1 and i < j)", "i < 1 || (j < 1 && i < j)"),
        ("i / j", "i / j", "(double)i / j"),
        ("min(i, j, 3)", "min(i, j, 3)", "min(i, min(j, 3))"),
    ],
)
def test_each_language_gets_its_own_brackets_and_spellings(written, in_numba, in_c):
    text = with_statement(f"x = {written}")
    assert f" x = {in_numba}\n" in python.module(launch_of(text))
    assert any(line.endswith(f" x = {in_c};") for line in body(CudaPrinter, text))


def test_a_short_subclass_prints_another_c_style_language():
    assert body(WgslSketch, with_statement("total = total if i < j else float32(j)")) == [
        "var j: i32 = i32(group_id.x) * i32(group_size.x) + i32(local_id.x);",
        "var i: i32 = i32(group_id.y) * i32(group_size.y) + i32(local_id.y);",
        "if (i < M && j < N) {",
        "  var total: f32 = 0.0f;",
        "  for (var k: i32 = 0; k < K; k++) {",
        "    total += A[i * K + k] * B[k * N + j];",
        "  }",
        "  total = select(f32(j), total, i < j);",
        "  C[i * N + j] = total;",
        "}",
    ]


def test_what_a_subclass_does_not_print_is_refused_in_its_own_name():
    with pytest.raises(Refusal, match="no plain form in WGSL"):
        body(WgslSketch, with_statement("assert i >= 0"))
