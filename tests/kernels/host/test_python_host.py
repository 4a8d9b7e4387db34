"""The steps of small Python host programs, each worked out from what NumPy and Numba would do."""

import textwrap

import pytest

from tilescope.kernels.host.python.host import PythonHost
from tilescope.kernels.host.steps import (
    Allocation,
    Copy,
    Ending,
    HostProduct,
    KernelLaunch,
    Read,
    Synchronisation,
    Write,
)
from tilescope.kernels.host.values import DEFAULT_INPUT_VALUE, Memory, Unknown

KERNEL = """\
import argparse, math, sys, timeit
import numpy as np
from numba import cuda
@cuda.jit
def mm(A, B, C):
    C[0, 0] = A[0, 0] * B[0, 0]
"""
MATRICES = """\
M, K, N = 40, 24, 56
A = np.ones((M, K), np.float32)
B = np.ones((K, N), np.float32)
C = np.zeros((M, N), np.float32)
"""
FIRST_LINE = 11  # of the code that follows KERNEL and MATRICES


def host_of(code, start=MATRICES, constants=None):
    return PythonHost(KERNEL + start + textwrap.dedent(code).lstrip("\n"), constants or {})


def run(code, values=None, start=MATRICES):
    return host_of(code, start).run("", values or {})


def steps_of(result, kind):
    return [step for step in result.steps if isinstance(step, kind) and step.line >= FIRST_LINE]


def numbers(scalars):
    return tuple(getattr(scalar, "value", None) for scalar in scalars)


def keys_of(scalar):
    return {definition.key for definition in scalar.definitions}


def test_a_plain_program_gives_its_steps_in_order():
    result = run("""
        d_A = cuda.to_device(A)
        d_C = cuda.device_array((M, N), dtype=np.float32)
        mm[(math.ceil(M / 16), (N + 15) // 16), (16, 16), 0, 128](d_A, B, d_C)
        cuda.synchronize()
        out = d_C.copy_to_host()
        print(out)
    """)
    steps = result.steps[6:]
    assert [(type(step), step.line - FIRST_LINE) for step in steps] == [
        *[(Allocation, 0), (Copy, 0), (Allocation, 1), (KernelLaunch, 2), (Synchronisation, 3)],
        *[(Allocation, 4), (Copy, 4), (Read, 5)],
    ]
    launch = steps[3]
    assert (numbers(launch.grid), numbers(launch.block)) == ((3, 4), (16, 16))
    assert launch.shared_bytes.value == 128
    assert [keys_of(side) for side in launch.grid] == [{"M"}, {"N"}]
    buffers = [pointer.buffer for pointer in launch.arguments.values()]
    assert [(buffer.name, buffer.memory, buffer.bytes.value) for buffer in buffers] == [
        ("d_A", Memory.DEVICE, 40 * 24 * 4),
        ("B", Memory.HOST, 24 * 56 * 4),
        ("d_C", Memory.DEVICE, 40 * 56 * 4),
    ]


def test_a_replaced_definition_flows_on_and_is_not_replaced_twice():
    result = run("M += 7\nblocks = M // 8\nmm[blocks, 8](A, B, C)", {"M": 17})
    assert numbers(result.launches[0].grid) == (3,)
    assert numbers(result.launches[0].arguments["A"].sides) == (17, 24)
    blocks = result.definitions[-1]
    assert (blocks.key, [parent.key for parent in blocks.parents]) == ("blocks", ["M"])


@pytest.mark.parametrize(
    "code",
    [
        "X = np.zeros((24, 12))",
        "X = np.random.rand(24, 12)",
        "shape = (24, 12)\nX = np.ones(shape)",
        "X = np.arange(288).reshape(24, 12)",
        "def make(r, c):\n    return np.ones((r, c))\nX = make(24, 12)\nY = make(12, 5)",
    ],
)
def test_a_literal_side_can_be_replaced(code):
    result = run(f"{code}\nmm[1, 1](X, X, X)", {"literal 24": 7}, start="")
    assert numbers(result.launches[0].arguments["A"].sides) == (7, 12)


@pytest.mark.parametrize(
    ("code", "key", "value", "is_open"),
    [
        ("n = int(sys.argv[1])", "sys.argv[1]", DEFAULT_INPUT_VALUE, True),
        ("n = int(input())", "input 1", DEFAULT_INPUT_VALUE, True),
        ("m, n = map(int, input().split())", "input 1[1]", DEFAULT_INPUT_VALUE, True),
        ("n = int(sys.argv[1]) if len(sys.argv) > 1 else 9", "n", 9, False),
        ("n = 9\nif len(sys.argv) > 1:\n    n = int(sys.argv[1])", "n", 9, False),
        (
            "p.add_argument('-s', '--size', type=int)\nn = p.parse_args().size",
            "args.size",
            256,
            True,
        ),
        ("p.add_argument('--size', default=9)\nn = p.parse_args().size", "args.size", 9, False),
        (
            "p.add_argument('--big', action='store_true')\nn = 99 if p.parse_args().big else 9",
            *("n", 9, False),
        ),
    ],
)
def test_numbers_from_outside_are_open_unless_they_have_a_default(code, key, value, is_open):
    result = run(f"p = argparse.ArgumentParser()\n{code}\nmm[n, 1](A, B, C)")
    (side,) = result.launches[0].grid
    (root,) = [definition for definition in side.definitions if not definition.parents]
    assert (root.key, side.value, root.is_program_input) == (key, value, is_open)


def test_an_entry_function_is_given_arrays_and_integers_by_their_use():
    host = host_of(
        """
        TILE = 8
        def inner(X, Y, Z, tiles, alpha, kernel):
            mm[tiles * 2, TILE, 0, alpha * 2](X, Y, Z)
        def outer(P, Q):
            R = np.empty_like(P)
            inner(P, cuda.to_device(Q), R, 3, 1.0, None)
            return R
        """,
        start="",
    )
    assert host.entry_points("mm") == ["outer", "inner"]
    launch = host.run("inner", {"inner.tiles": 5}).launches[0]
    assert numbers((*launch.grid, *launch.block)) == (10, 8)
    assert isinstance(launch.shared_bytes, Unknown)
    assert launch.arguments["C"].buffer.is_caller_supplied

    result = host.run("outer", {"outer.P.shape[0]": 19})
    output = result.launches[0].arguments["C"]
    assert numbers(output.sides) == (19, DEFAULT_INPUT_VALUE)
    assert result.steps[-1] == Read(result.steps[-1].line, output, is_direct_cpu_access=False)


def test_entries_leave_out_what_launches_only_another_kernel():
    host = host_of("""
        @cuda.jit
        def other(A, B, C):
            pass
        @cuda.jit
        def unused(A, B, C):
            pass
        def bench(kernel):
            kernel[1, 1](A, B, C)
        def never_called():
            other[1, 1](A, B, C)
        def main():
            for name, kernel in {"mm": mm}.items():
                bench(kernel)
        if __name__ == "__main__":
            main()
    """)
    assert host.entry_points("mm") == ["", "main"]
    assert host.entry_points("other") == ["never_called"]
    assert host.entry_points("unused") == []
    assert [launch.kernel for launch in host.run("never_called", {}).launches] == ["other"]


def test_a_method_and_a_factorys_launcher_can_be_entries():
    host = host_of(
        """
        class Multiplier:
            def __init__(self, tile=8):
                self.tile = tile
            def __call__(self, X, Y, Z):
                mm[1, (self.tile, self.tile)](X, Y, Z)
        def make(tile):
            def go(X, Y, Z):
                mm[1, tile](X, Y, Z)
            return go
        multiply = make(4)
        """,
        start="",
    )
    blocks = {e: numbers(host.run(e, {}).launches[0].block) for e in host.entry_points("mm")}
    assert blocks == {"Multiplier.__call__": (8, 8), "make.go": (4,)}


@pytest.mark.parametrize(
    "code",
    [
        "configured = mm[3, 8]\nconfigured(A, B, C)",
        "config = (3, 8)\nmm[config](*[A, B, C])",
        "mm.forall(17, 8)(A, B, C)",
        "timeit.timeit(lambda: mm[3, 8](A, B, C), number=100)",
        "[mm][0][3, 8](A, B, C)",
        "grid, = [(s + 15) // 16 for s in C.shape[:1]]\nmm[grid, 8](A, B, C)",
        "grid = tuple(-(-s // b) for s, b in zip(C.shape, [16]))\nmm[grid, 8](A, B, C)",
        "try:\n    with cuda.gpus[0]:\n        mm[3, 8](A, B, C)\nexcept Exception:\n    pass",
        "if not cuda.is_available():\n    sys.exit(1)\nmm[3, 8](A, B, C)",
        "if mystery():\n    raise ValueError\nmm[np.ceil(M / 16).astype(int), 8](A, B, C)",
        "t = 1\nwhile t * t < M:\n    t *= 2\nmm[3, t](A, B, C)",
        "from dataclasses import dataclass\n@dataclass\nclass Config:\n    grid: int\n"
        "    block: int = 8\nc = Config(3)\nmm[c.grid, c.block](A, B, C)",
        "def go(*args, grid, **rest):\n    mm[grid, rest['block']](*args)\n"
        "go(A, B, C, grid=3, block=8)",
    ],
)
def test_ways_to_write_one_launch(code):
    result = run(code)
    assert [(numbers(x.grid), numbers(x.block)) for x in result.launches] == [((3,), (8,))]
    assert result.ending is Ending.FINISHED


def test_constants_come_from_closures_device_functions_and_the_user():
    host = host_of(
        """
        PAD = 1
        @cuda.jit(device=True)
        def padded(i):
            return i + PAD + EXTRA
        def make(tile):
            def kernel(A, B, C):
                C[0, 0] = padded(tile)
            return cuda.jit(kernel)
        for size in (8, 16):
            make(size)[1, size](A, B, C)
        """,
        constants={"EXTRA": 5},
    )
    constants = [
        {name: value.value for name, value in launch.constants.items()}
        for launch in host.run("", {}).launches
    ]
    assert constants == [{"tile": size, "PAD": 1, "EXTRA": 5} for size in (8, 16)]
    assert len(host.run("", {"size": 4}).launches) == 1


def test_a_fragment_has_callers_arrays_and_unknown_integers():
    text = KERNEL.split("\n", 3)[3] + "mm[blocks, (16, 16)](a, b, c)"
    launch = PythonHost(text).run("", {}).launches[0]
    assert launch.grid == (Unknown(4, "blocks"),)
    assert [(p.buffer.name, p.buffer.is_caller_supplied) for p in launch.arguments.values()] == [
        (name, True) for name in "abc"
    ]
    assert numbers(PythonHost(text, {"blocks": (2, 3)}).run("", {}).launches[0].grid) == (2, 3)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("mm[1, 1](A, B)", "takes 3 arguments"),
        ("mm(A, B, C)", "without a launch"),
        ("mm[1](A, B, C)", "[grid, block]"),
        ("np.zeros((M / 2, N))", "float 20.0"),
        ("A.reshape(M, N)", "960 elements"),
        ("cuda.to_device(C).copy_to_host(np.empty((N, M), np.float32))", "(56, 40)"),
        ("cuda.to_device(C).copy_to_host(np.empty((M, N)))", "float32 to one of float64"),
        ("cuda.to_device(C).copy_to_device(A)", "(40, 24)"),
        ("B @ A", "inner sides"),
        ("C.copy_to_host()", "NumPy array"),
        ("mm[1, 1](A, B, c)", "Did you mean `C`"),
    ],
)
def test_what_python_would_raise_is_a_crash(code, words):
    result = run(code)
    assert (result.ending, result.line) == (Ending.CRASHED, FIRST_LINE)
    assert words in result.reason


@pytest.mark.parametrize(
    "code",
    [
        "mm[1, 1](*arguments_from_elsewhere())",
        "check_from_another_cell(C)",
        "if mystery():\n    B @ A",
        "try:\n    B @ A\nexcept ValueError:\n    pass\nmm[1, 1](A, B, C)",
        "mm[1, 1](A, B, C)\nif np.allclose(C, A @ B):\n    sys.exit(0)\nsys.exit(1)",
        "mm[np.ceil(M / 16), 16](A, B, C)",
    ],
)
def test_what_may_work_is_no_crash(code):
    assert run(code).ending is Ending.FINISHED


def test_a_bare_system_exit_ends_the_run_as_exit_does():
    assert (
        run("raise SystemExit").ending is run("sys.exit()").ending is not Ending.EXITED_WITH_ERROR
    )


def test_a_host_can_decline_a_size():
    code = "assert M % 8 == 0\nmm[1, 1](A, B, C)"
    assert run(code).ending is Ending.FINISHED
    declined = run(code, {"M": 19})
    assert (declined.ending, declined.line, declined.launches) == (
        Ending.EXITED_WITH_ERROR,
        FIRST_LINE,
        [],
    )


@pytest.mark.parametrize("rows", [3, 40, 4096])
@pytest.mark.parametrize(
    ("value", "is_zero", "sources"),
    [
        ("0.0", True, []),
        ("i * j % 1", False, []),
        ("f(i, j)", False, []),
        ("total", False, ["A", "B"]),
    ],
)
def test_a_nest_of_host_loops_is_one_write(rows, value, is_zero, sources):
    result = run(
        f"""
        def fill(f):
            for i in range(1, M):
                for j in range(N):
                    total = 0
                    for k in range(K):
                        total += A[i, k] * B[k, j]
                    C[i, j] = {value}
        fill(lambda i, j: i + j)
        """,
        {"M": rows},
    )
    (write,) = steps_of(result, Write)
    assert (write.target.offset, write.bytes) == (56 * 4, (rows - 1) * 56 * 4)
    assert (write.is_zero, [buffer.name for buffer in write.source_buffers]) == (is_zero, sources)
    assert [read.source.buffer.name for read in steps_of(result, Read)] == ["A", "B"]


def test_a_check_of_the_result_does_not_end_the_run():
    result = run("""
        for i in range(M):
            if abs(C[i, 0] - 24) > 1e-3:
                sys.exit(1)
        mm[1, 1](A, B, C)
    """)
    assert (result.ending, len(result.launches)) == (Ending.FINISHED, 1)


def test_a_timing_loop_is_cut_short_but_a_loop_over_strips_is_not():
    timed = run("for i in range(10**9):\n    mm[1, 1](A, B, cuda.to_device(C))")
    assert (timed.ending, len(timed.launches)) == (Ending.FINISHED, 4)
    strips = run("for i in range(0, M, 4):\n    mm[1, 1](A[i : i + 4], B, C[i : i + 4])")
    offsets = [launch.arguments["A"].offset for launch in strips.launches]
    assert offsets == [row * 24 * 4 for row in range(0, 40, 4)]


def test_an_unknown_condition_runs_both_sides():
    result = run("""
        same = differs = 4
        if mystery():
            differs = 8
            C[:] = 1
        if mystery():
            mm[same, differs](A, B, C)
        else:
            mm[2, 2](A, B, C)
    """)
    assert [numbers((*x.grid, *x.block)) for x in result.launches] == [(4, None), (2, 2)]
    assert [write.is_certain for write in steps_of(result, Write)] == [False]


def test_an_unknown_function_may_write_but_print_does_not():
    result = run("load_into(A)\nprint(B)")
    (write,) = steps_of(result, Write)
    assert (write.target.buffer.name, write.bytes, write.is_certain) == ("A", None, False)
    assert [read.is_direct_cpu_access for read in steps_of(result, Read)] == [False, True]


@pytest.mark.parametrize(
    ("code", "reordering"),
    [("B.T.copy()", "transposed"), ("np.asfortranarray(B)", "to column-major"), ("B.copy()", "")],
)
def test_a_copy_says_how_it_reorders(code, reordering):
    assert [copy.reordering for copy in steps_of(run(f"X = {code}"), Copy)] == [reordering]


def test_a_host_product_keeps_its_order_and_transposes():
    (product,) = steps_of(run("np.dot(B.T, A.T)"), HostProduct)
    assert (product.left.buffer.name, product.right.buffer.name) == ("B", "A")
    assert product.left.is_transposed and product.right.is_transposed


@pytest.mark.parametrize(
    ("code", "is_zero"),
    [
        ("rows = [[0.0] * N for _ in range(M)]", True),
        ("rows = [[i * j for j in range(N)] for i in range(M)]", False),
        ("rows = [[0] * N for _ in range(M)]\nfor i in range(M):\n    rows[i][0] = 1", False),
    ],
)
@pytest.mark.parametrize("columns", [5, 4096])
def test_an_array_of_nested_lists_has_their_lengths(code, is_zero, columns):
    (write,) = steps_of(run(f"{code}\nX = np.array(rows)", {"N": columns}), Write)
    assert (numbers(write.target.sides), write.is_zero) == ((40, columns), is_zero)


def test_a_buffer_has_the_callers_name_for_it():
    result = run("""
        def make():
            local = np.random.rand(M, K).astype(np.float32)
            return local
        left = make()
    """)
    assert [step.buffer.name for step in steps_of(result, Allocation)] == ["left", "left"]


def test_tensors_and_cupy_arrays_lie_where_their_library_puts_them():
    result = run("""
        import cupy as cp, torch
        X = torch.rand(M, K).cuda()
        Y = cp.asarray(B)
        Z = torch.zeros((X.size(0), Y.shape[1]), dtype=X.dtype, device=X.device)
        mm[1, 1](cuda.as_cuda_array(X), Y, Z)
        out = Z.cpu().numpy()
    """)
    pointers = result.launches[0].arguments.values()
    assert [(p.buffer.memory, p.dtype_name, numbers(p.sides)) for p in pointers] == [
        (Memory.DEVICE, "float32", sides) for sides in [(40, 24), (24, 56), (40, 56)]
    ]
    assert steps_of(result, Copy)[-1].target.buffer.memory is Memory.HOST
