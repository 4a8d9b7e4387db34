"""A GPU that drives a display. The logic runs on NumPy here; the last tests need any CUDA GPU."""

import importlib.util
import sys
from importlib.util import find_spec
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from tests.kernels.gpu import watched as watched_worker
from tests.support.kernels import NAIVE, job, launch_of, skip_unless
from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.gpu import watchdog
from tilescope.kernels.gpu.compile import Binary, compile_launch
from tilescope.kernels.gpu.live import Gpu, open_gpu
from tilescope.kernels.gpu.timing import WrongResult
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, cube

PTX = """\
.address_size 64
.visible .entry product(
\t.param .u64 A
)
{
\t@%p1 bra \t$L__BB0_2;
$L__BB0_1:
\tadd.s32 %r1, %r1, 1;
\t@%p2 bra \t$L__BB0_1;
$L__BB0_2:
\tret;
}
"""
BINARY = Binary("product", PTX, b"", 32, 0, 0)


def test_the_clock_is_read_at_the_start_and_before_each_jump_back():
    lines = [line.strip() for line in watchdog.with_deadline(PTX).splitlines()]
    after = [lines[n + 1] for n, line in enumerate(lines) if line == "@%late exit;"]
    assert after == ["@%p1 bra \t$L__BB0_2;", "@%p2 bra \t$L__BB0_1;"]
    assert "add.u64 %now, %now, 1500000000;" in lines


def test_the_copy_with_a_deadline_assembles():
    skip_unless(find_spec("numba_cuda"), "numba-cuda (the ptx, cu12 or cu13 extra)")
    launch = choose("tiled", cube(100)).launch()
    binary = compile_launch(launch, (7, 5))
    trial = watchdog.trial_binary(launch, binary, (7, 5))
    assert trial.ptx.count("@%late exit") >= 2
    assert b"tilescope_deadline" in trial.cubin and b"tilescope_deadline" not in binary.cubin
    with pytest.raises(Refusal, match="starting 1,000,000,000 blocks"):
        watchdog.trial_binary(launch_of(NAIVE, grid=(100_000, 10_000)), binary, (7, 5))


@pytest.mark.parametrize("shape", [(5, 7, 9), (8192,) * 3, (1, 1, 1 << 24), (3, 1 << 24, 300)])
def test_the_reference_is_cut_into_short_pieces_that_cover_it(shape):
    M, N, K = shape
    sizes = [
        (len(range(M)[rows]), len(range(K)[ks]))
        for rows, ks in watchdog.reference_pieces(Shape(*shape))
    ]
    assert sum(rows * depth for rows, depth in sizes) == M * K
    assert all(2 * rows * N * depth < 9e9 and depth <= 4096 for rows, depth in sizes)


@pytest.fixture
def fake(monkeypatch):
    """measure.py on NumPy. `ms` says how long each kind of launch takes, and `ran` lists them."""
    gpu = SimpleNamespace(ms={"trial": 1, "kernel": 1, "cublas": 1}, ran=[], error=0)
    gpu.attributes = {"KernelExecTimeout": 1}
    cupy = MagicMock(asarray=np.asarray, zeros=np.zeros, empty_like=np.zeros_like, abs=np.abs)
    cupy.cuda.Device.return_value = MagicMock(
        attributes=gpu.attributes, mem_info=(1e9, 1e9), compute_capability="75"
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    spec = find_spec("tilescope.kernels.gpu.measure")
    measure = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(measure)

    def spend(kind, share=1):
        gpu.ran.append((kind, gpu.ms[kind] * share))

    def load_kernel(launch, binary, arrays, alpha, beta):
        def start(grid):
            spend("trial" if binary == "trial" else "kernel")
            arrays[2][...] = arrays[0] @ arrays[1] + gpu.error

        return start

    cupy.cublas.gemm = lambda _a, _b, A, *rest: spend("cublas", A.shape[1] / 32)
    measure._load_kernel = load_kernel
    measure._device_ms = lambda run: run() or gpu.ran[-1][1]
    monkeypatch.setattr(watchdog, "trial_binary", lambda *_: "trial")
    monkeypatch.setattr(watchdog, "PIECE_DEPTH", 5)
    monkeypatch.setattr(watchdog, "PIECE_PRODUCTS", 70)
    gpu.time = lambda **how: measure.measure(launch_of(NAIVE, shape=(5, 7, 32), **how), BINARY)
    return gpu


@pytest.mark.parametrize("grid", [None, (1, 1), (4096, 4096)])
def test_a_kernel_whose_trial_gave_up_is_never_launched(fake, grid):
    fake.ms["trial"] = 1500
    with pytest.raises(Refusal, match="one launch would take over 1.5 s.*display"):
        fake.time(grid=grid)
    assert fake.ran == [("trial", 1500)]


def test_the_time_is_the_kernels_and_not_the_trials(fake):
    fake.ms |= {"trial": 1400, "kernel": 900, "cublas": 800}
    timing = fake.time()
    assert (timing.ms, timing.cublas_ms) == (900, 800)


@pytest.mark.parametrize("error", [1, np.nan])
def test_a_wrong_product_has_a_refusal_of_its_own(fake, error):
    fake.error = error
    with pytest.raises(WrongResult, match="is wrong"):
        fake.time()


def test_a_slow_cublas_is_refused_from_a_part_of_k(fake):
    fake.ms["cublas"] = 3200
    with pytest.raises(Refusal, match="cuBLAS"):
        fake.time()
    assert max(ms for _, ms in fake.ran) == 200


def test_without_a_watchdog_there_is_no_trial(fake):
    fake.attributes |= {"KernelExecTimeout": 0, "MultiProcessorCount": 132}
    fake.ms["kernel"] = 3000
    assert fake.time().ms == 3000 and "trial" not in dict(fake.ran)


@pytest.fixture(scope="module")
def watched():
    try:
        open_gpu().child.stop()
    except Refusal as refusal:
        pytest.skip(f"needs a GPU: {refusal}")
    gpu = Gpu(watched_worker, seconds=45)
    yield gpu
    gpu.child.stop()


@pytest.mark.parametrize("kernel", KERNELS)
def test_on_hardware_every_kernel_passes_its_trial(watched, kernel):
    assert watched.run(choose(kernel, Shape(2048, 2047, 129)).job()).ms < 1500


@pytest.mark.parametrize("barrier", ["", "        cuda.syncthreads()\n"])
@pytest.mark.parametrize("side", [4, 1024])
def test_on_hardware_a_kernel_that_would_run_for_hours_gives_up(watched, side, barrier):
    endless = NAIVE + (
        f"    for n in range(1 << 40):\n{barrier}        cuda.atomic.add(C, (0, 0), float32(0))\n"
    )
    with pytest.raises(Refusal, match="would take over 1.5 s"):
        watched.run(job(endless, (side, side, 8)))
    assert watched.run(job(NAIVE, (64, 64, 64))).ms < 1500
