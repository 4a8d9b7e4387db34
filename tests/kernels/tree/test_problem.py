import pytest

from tilescope.kernels.shape import Shape
from tilescope.kernels.tree.problem import Matrix, Operand
from tilescope.kernels.tree.types import FLOAT32


@pytest.mark.parametrize("text", ["A", "B.T", "C.empty", "B.T.F.empty"])
def test_an_operand_is_spelled_as_it_was_typed(text):
    assert str(Operand.parse(text)) == text


@pytest.mark.parametrize("text", ["", "16", "K", "AB", "B.t", "B.T "])
def test_other_values_are_no_operands(text):
    assert Operand.parse(text) is None


@pytest.mark.parametrize(
    "text, rank, sides, order",
    [
        ("B", 2, (4, 3), "C"),
        ("B.T", 2, (3, 4), "F"),
        ("B.T.F", 2, (3, 4), "C"),
        ("B.T", 1, (12,), "F"),
    ],
)
def test_an_operands_layout(text, rank, sides, order):
    matrix = Matrix.of("w", Operand.parse(text), Shape(2, 3, 4), rank, FLOAT32)
    assert (matrix.shape, matrix.order) == (sides, order)
