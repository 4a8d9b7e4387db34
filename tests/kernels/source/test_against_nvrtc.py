"""The CUDA C front end, held against NVRTC: what it reads, and what it calls a compile error."""

from pathlib import Path

import numpy as np
import pytest

from tilescope.kernels.refusal import Refusal, WontCompile
from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.language import CUDA_C
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.source.scope import NotConstant
from tilescope.kernels.trace.run import trace

GROUPS = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;"
BLOCK = "auto g = cg::this_thread_block();"
# NVRTC has no C library, so libcu++ supplies what nvcc would take from the system's headers.
STANDARD_LIBRARY = """
#include <cuda/std/cstdint>
#include <cuda/std/climits>
#include <cuda/std/cfloat>
#include <cuda/std/limits>
namespace std { using cuda::std::numeric_limits, cuda::std::uint16_t, ::fmin, ::sqrt, ::abs; }
"""


def kernel(body, above=""):
    head = "__global__ void k(const float *A, const float *B, float *C)"
    return f"{above}\n{head} {{\n  int t = threadIdx.x; float x = t - 1.5f;\n  {body}\n}}\n"


def launched(text, block=(4,), **settings):
    return prepare(Job(text, Shape(1, 4, 4), block=block, grid=(1,), **settings))


def nvrtc_accepts(text):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    pathfinder = pytest.importorskip("cuda.pathfinder")
    include = Path(pathfinder.find_nvidia_header_directory("cudart"))
    if any(sign in text for sign in ("_t ", "_MAX", "_MIN", "std::")):
        text = STANDARD_LIBRARY + text
    options = ["-arch=compute_80", "-std=c++20", f"-I{include}", f"-I{include / 'cccl'}"]
    _, program = nvrtc.nvrtcCreateProgram(text.encode(), b"k.cu", 0, [], [])
    [status] = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    nvrtc.nvrtcDestroyProgram(program)
    return status == nvrtc.nvrtcResult.NVRTC_SUCCESS


T = np.arange(4)
X = T - 1.5
# Each body with the C that it leaves. The thread's index is `t`, and `x` is t - 1.5.
READ = [
    ("uint3 p = threadIdx; C[t] = p.x + p.y;", T),
    ("uint3 p = blockDim; dim3 q = threadIdx; C[t] = p.x * q.x;", 4 * T),
    ("dim3 d(t, 2); C[t] = d.x * d.y + d.z;", 2 * T + 1),
    ("dim3 d; d.y += t; C[t] = d.x + d.y;", T + 2),
    ("const dim3 d = {5, 6, 7}; dim3 e = d; C[t] = e.z + dim3(3).x;", 10),
    ("int2 p = make_int2(t, -7); p.y /= 2; C[t] = p.x + p.y;", T - 3),
    ("int4 p = make_int4(t, 1, 2, 3); C[p.x] = p.w;", 3),
    ("uint2 p = {1u, 2u}; C[t] = p.x - p.y > 5;", 1),
    ("auto p = make_uint3(1, t, 3); C[t] = p.y;", T),
    ("float3 p = make_float3(x, 1, 2); double2 q{x, 2}; C[t] = p.x + q.y;", X + 2),
    ("int8_t a = 126 + t; uint16_t b = -t; C[t] = a + b;", [126, 65662, 65406, 65406]),
    ("std::uint16_t a = t; int64_t b = INT_MAX; C[t] = (b + a) % 5;", (2**31 - 1 + T) % 5),
    ("C[t] = fmin(FLT_MAX, x) + (INT_MIN < 0) + (UINT_MAX > 0);", X + 2),
    ("C[t] = std::fmin(x, std::numeric_limits<float>::max());", X),
    ("C[t] = std::numeric_limits<int>::max() % 10 + std::abs(x);", 7 + abs(X)),
    ("C[t] = abs(x) + abs(t - 2);", abs(X) + abs(T - 2)),
    ("C[t] = expf(x) + __logf(t + 1) + tanh(x);", np.exp(X) + np.log(T + 1) + np.tanh(X)),
    ("C[t] = pow(x, 2) + powf(2, t) + rsqrtf(4);", X**2 + 2**T + 0.5),
    ("C[t] = roundf(x);", [-2, -1, 1, 2]),
    ("C[t] = rintf(x);", [-2, 0, 0, 2]),
    ("C[t] = truncf(x) + fmodf(x, 1);", X),
    ("C[t] = __float2int_rd(x) + 10 * __float2int_ru(x);", [-12, -1, 10, 21]),
    ("C[t] = __float2int_rn(x) + 10 * __float2int_rz(x);", [-12, 0, 0, 12]),
    ("C[t] = __fmaf_rz(x, __int2float_rn(t), __fdividef(1, 2));", X * T + 0.5),
    ("C[t] = __dsub_rn(x, __mul24(t, 3));", X - 3 * T),
    ("float *__restrict p = C; __threadfence(); p[t] = 1;", 1),
    ("int half = t / 2; C[t] = half;", T // 2),
]
# These need the overloads of <cmath> or <cuda/cmath>, which nvcc has and NVRTC alone does not.
READ_WITH_HEADERS = [
    ("C[t] = fmax(x, 0.0) + fmaxf(-FLT_MAX, 1) + sqrt(4);", np.maximum(X, 0) + 3),
    ("C[t] = cuda::ceil_div(t, 2);", [0, 1, 1, 2]),
]
READ_WITH_GROUPS = [
    (f"{BLOCK} C[g.thread_index().x] = g.group_index().x + g.group_dim().x;", 4),
    (f"{BLOCK} C[g.thread_rank()] = g.size() + g.num_threads(); cg::sync(g);", 8),
    ("namespace c = cooperative_groups; C[c::this_thread_block().thread_rank()] = t;", T),
]


@pytest.mark.parametrize("body, expected", READ + READ_WITH_HEADERS + READ_WITH_GROUPS)
def test_the_library_computes_what_c_does(body, expected):
    result = trace(launched(kernel(body, GROUPS))).C[0]
    np.testing.assert_allclose(result, np.broadcast_to(expected, 4), rtol=1e-6)


def test_all_that_is_read_is_valid_cuda():
    bodies = "\n".join(f"{{ {body} }}" for body, _ in READ + READ_WITH_GROUPS)
    assert nvrtc_accepts(kernel(bodies, GROUPS))


def test_a_threads_rank_counts_x_first():
    text = kernel(f"{BLOCK} C[g.thread_rank()] = threadIdx.y;", GROUPS)
    assert trace(launched(text, block=(2, 2))).C[0].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "body, above",
    [
        ("C[t] = 1", ""),
        ("C[t] = (x + 1;", ""),
        ("C[t] = y;", ""),
        ("C[t] = 2 * (y) + 1;", ""),
        ("C[t] = y * x;", ""),
        ("C[threadidx.x] = 1;", ""),
        ("C[threadIdx.w] = 1;", ""),
        ("C[blockIdx * 4] = 1;", ""),
        ("int i = threadIdx;", ""),
        ("threadIdx.x = 1;", ""),
        ("_syncthreads();", ""),
        ("C[x] = 1;", ""),
        ("C[t][t] = 1;", ""),
        ("A[t] = 1;", ""),
        ("int t = 1;", ""),
        ("C[t] = x % 2;", ""),
        ("C[t] = A;", ""),
        ("float *p = A;", ""),
        ("__shared__ float s[t];", ""),
        ("__shared__ float s[4] = {0};", ""),
        ("return 1;", ""),
        ("break;", ""),
        ("C[t] = f(x);", "float f(float x) { return x; }"),
        ("C[t] = f(x, x);", "__device__ float f(float x) { return x; }"),
        ("C[t] = f(x);", "__device__ f(float x) { return x; }"),
        ("P p; C[t] = p.b;", "struct P { float a; };"),
        ("__shared__ float s[SIDE];", "#define SIDE 16;"),
        ("__shared__ float s[side];", "int side = 16;"),
    ],
)
def test_a_mistake_that_nvrtc_refuses_is_a_compile_error(body, above):
    text = kernel(body, above)
    assert not nvrtc_accepts(text)
    with pytest.raises(WontCompile):
        launched(text)


@pytest.mark.parametrize(
    "body, above, named",
    [
        ("C[t] = erff(x);", "", "`erff`"),
        ("C[t] = __popc(t);", "", "`__popc`"),
        ("C[t] = __syncthreads_count(t);", "", "`__syncthreads_count`"),
        ("C[t] = cudaSuccess;", "", "`cudaSuccess`"),
        ("cudaError_t *p = 0;", "", "`cudaError_t`"),
        ("C[t] = sizeof(cudaExtent);", "", "`cudaExtent`"),
        ("C[t] = ((const cudaPos *)A)->x;", "", "`cudaPos`"),
        (f"{BLOCK} g.barrier_arrive();", GROUPS, "`barrier_arrive`"),
        ("cg::coalesced_threads().sync();", GROUPS, "`coalesced_threads`"),
        ("C[t] = __shfl_sync(~0, x, 0);", "", "`__shfl_sync`"),
        ("H h = x; C[t] = h;", "#include <cuda_fp16.h>\ntypedef half H;", "`half`"),
        ("C[t] = f().x;", "__device__ cudaPos f() { return {}; }", "`cudaPos`"),
        ("E e = {}; C[t] = 1;", "struct E { cudaExtent inner; };", "`cudaExtent`"),
        ("float s[N]; C[t] = 1;", "const int W = sizeof(cudaPos), N = W;", "`cudaPos`"),
        ("int4 v = *(const int4 *)A; C[v.x] = 1;", "", "cannot read"),
        ("\n#pragma unroll\nC[t] = 1;", "", "cannot read"),
    ],
)
def test_valid_cuda_that_is_not_read_is_no_compile_error(body, above, named):
    text = kernel(body, above)
    assert nvrtc_accepts(text)
    with pytest.raises(Refusal, match=named) as refused:
        launched(text)
    assert not isinstance(refused.value, WontCompile)


@pytest.mark.parametrize(
    "body, header",
    [
        ("C[t] = tile;", "const int tile = 4;"),
        (
            "float2 v = {}; v = v + v;",
            "__device__ float2 operator+(float2 a, float2) { return a; }",
        ),
        ("float EXTRA y = 1;", "#define EXTRA const"),
    ],
)
def test_what_a_missing_header_may_define_is_no_compile_error(body, header):
    assert nvrtc_accepts(kernel(body, header))
    with pytest.raises(Refusal) as refused:
        launched(kernel(body, '#include "common.h"'))
    assert not isinstance(refused.value, WontCompile)


def test_a_standard_header_excuses_no_mistake():
    includes = '#include <stdio.h>\n#include <iostream>\n#include "cuda_runtime.h"'
    with pytest.raises(WontCompile, match="'tile'"):
        launched(kernel("C[t] = tile;", includes))


@pytest.mark.parametrize("body, suffix", [("C[t] = %(tile)d;", " % values"), ("C[t] = $tile;", "")])
def test_a_placeholder_in_a_python_string_is_no_compile_error(body, suffix):
    with pytest.raises(Refusal) as refused:
        launched(f'import cupy\ncode = """{kernel(body)}"""{suffix}\n')
    assert not isinstance(refused.value, WontCompile)


def test_a_template_without_values_asks_for_them():
    text = kernel("Index i = t; C[i] = Real(SIDE);", "template <int SIDE, class Real, class Index>")
    values = ()
    for name, value in [("SIDE", "3"), ("Index", "int")]:
        with pytest.raises(NotConstant) as refused:
            launched(text, values=values)
        assert refused.value.name == name
        values += ((name, value),)
    assert trace(launched(text, values=values)).C[0].tolist() == [3] * 4


@pytest.mark.parametrize(
    "limit, above",
    [
        ("128", ""),
        ("THREADS * 2", "template <int THREADS = 64>"),
        ("max(SIDE * side, 1)", "#define SIDE 8\nconstexpr int side = 16;"),
    ],
)
def test_launch_bounds_give_the_limit_on_threads(limit, above):
    text = kernel("", above).replace("void", f"void __launch_bounds__({limit}, 2)")
    launch = launched(text)
    assert (launch.declared_max_threads, launch.launch_bounds) == (128, (4, 2))


def test_a_kernel_is_described_before_its_template_has_values():
    outline = CUDA_C.front_end.describe(
        Job(kernel("C[t] = Q;", "template <int P>"), Shape(1, 1, 1))
    )
    assert (outline.parameters, outline.template_parameters) == (["A", "B", "C"], ["P"])
    assert "Q" in outline.names and outline.lines == range(1, 6)


def test_a_barrier_without_its_brackets_compiles_and_is_pointed_out():
    text = kernel("__syncthreads;")
    assert nvrtc_accepts(text)
    assert [(flaw.kind.name, flaw.line) for flaw in launched(text).flaws] == [
        ("UNCALLED_BARRIER", 4)
    ]


def test_host_code_alone_is_no_compile_error():
    with pytest.raises(Refusal, match="no __global__") as refused:
        launched("#include <stdlib.h>\nint main() { exit(0); }")
    assert not isinstance(refused.value, WontCompile)


@pytest.mark.parametrize("include", ["", "#include <x.h>\n"])
def test_opencl_is_named(include):
    with pytest.raises(Refusal, match="This is OpenCL, which Tilescope does not read"):
        launched(include + "__kernel void k(__global float *C) { C[get_global_id(0)] = 0; }")
