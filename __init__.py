"""Tilescope: see how a GPU multiplies matrices. docs/notebook.md describes these two functions."""

from collections.abc import Sequence as _Sequence
from typing import Any as _Any

__all__ = ["explain", "trace"]

# They import the rest on demand, so that importing this package costs nothing.


def trace(
    kernel: _Any,
    shape: _Sequence[int] | str,
    block: _Sequence[int] | int | str | None = None,
    *,
    grid: _Sequence[int] | int | str | None = None,
    function: str | None = None,
    shared_bytes: int = 0,
    **settings: _Any,
) -> _Any:
    """Interprets a matrix product on the CPU. As a cell's last line, the result shows the player.

    `kernel` is a `@cuda.jit` function, a built-in kernel's name, or text in Numba or CUDA C.
    `shape` is (M, N, K). The result has `correct`, `findings` and `counts`, as in `trace --json`.
    """
    from .viz.notebook.results import trace_result

    return trace_result(kernel, shape, block, grid, function, shared_bytes, settings)


def explain(
    kernel: _Any = None,
    shape: _Sequence[int] | str | None = None,
    block: _Sequence[int] | int | str | None = None,
    *,
    grid: _Sequence[int] | int | str | None = None,
    function: str | None = None,
    shared_bytes: int = 0,
    **settings: _Any,
) -> _Any:
    """Gives a kernel's modelled time and its reason, or with no kernel the best built-in choices.

    The result is the list of rows that `explain --json` prints. The first row's fields are also
    its attributes, as in `result.modelled_ms`.
    """
    from .viz.notebook.results import explain_result

    return explain_result(kernel, shape, block, grid, function, shared_bytes, settings)
