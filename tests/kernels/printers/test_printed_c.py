"""The printed C, read back by the C front end and built by nvcc."""

import re
import shutil
import subprocess

import numpy as np
import pytest

from tests.support.kernels import NAIVE, diagnose, edited, job, random_choices
from tilescope.kernels.choices.catalog import KERNELS
from tilescope.kernels.choices.choice import choose
from tilescope.kernels.gpu.script import standalone_c
from tilescope.kernels.judge.translate import in_c
from tilescope.kernels.judge.verdict import Case
from tilescope.kernels.printers.c.listing import listing
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.shape import Shape, cube
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.margins import source_notes_of
from tilescope.kernels.trace.events import Access, Barrier
from tilescope.kernels.trace.run import trace
from tilescope.viz.pages.your_kernel import gallery

SEEDED = list(random_choices(seed=13, each=2, sides=[5, 36, 70], depths=[7, 20]))
CHOICES = [
    *(
        choice
        for choice in SEEDED
        if not (choice.inputs.is_low_precision or choice.catalog_entry.tile_sharing)
    ),
    *(choose(kernel, Shape(128, 128, 32)) for kernel in ("register", "vector", "warp")),
    choose("pipelined", Shape(96, 64, 16), BM=32, BN=32, TM=4, TN=4, group=2),
]


def printed(choice):
    return listing(choice.launch(), source_notes_of(choice.launch()))


def steps(run, line_of=lambda line: line):
    """Every access and barrier, with each thread's address and its line of the Numba text."""
    for event in run.events:
        if isinstance(event, Access):
            at = np.where(event.mask, run.threads.spread(event.address), -1)
            yield line_of(event.line), event.kind, event.buffer.name, event.width, at.tobytes()
        elif isinstance(event, Barrier):
            yield line_of(event.line)


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_the_printed_c_read_back_gives_the_same_trace(choice):
    in_cuda = printed(choice)
    launch = choice.launch()
    ours = trace(launch, log=True)
    report, theirs = Case(Job(in_cuda.text, choice.shape)).examine(log=True)
    assert report.correct and not report.errors
    assert (report.block, report.grid) == (launch.block, launch.grid)
    assert ours.counts == theirs.counts and np.array_equal(
        ours.C, trace(theirs.launch, ours.inputs).C
    )
    assert list(steps(ours)) == list(
        steps(theirs, lambda line: in_cuda.lines[line - 1].source_line)
    )


@pytest.mark.parametrize(
    "choice", [c for c in SEEDED if c.catalog_entry.tile_sharing][1::2], ids=str
)
def test_read_back_blocks_that_share_tiles_load_the_same_and_add_up_to_the_product(choice):
    def loads(run, line_of=lambda line: line):
        return [step for step in steps(run, line_of) if type(step) is int or step[2] != "C"]

    in_cuda = printed(choice)
    ours = trace(choice.launch(), log=True)
    report, theirs = Case(Job(in_cuda.text, choice.shape)).examine(log=True)
    assert report.correct and not report.errors and report.grid == choice.sizes.grid
    assert loads(ours) == loads(theirs, lambda line: in_cuda.lines[line - 1].source_line)
    assert in_cuda.text.index("scale<<<") < in_cuda.text.index(f"{choice.kernel}<<<")


def test_the_printed_c_reads_as_a_person_would_write_it():
    flat = printed(choose("flat", cube(64)))
    assert [line.text for line in flat.lines[flat.body[0] - 1 : flat.body[1]]] == [
        "  int t = threadIdx.x;",
        "  int row = blockIdx.y * T + t / T;",
        "  int col = blockIdx.x * T + t % T;",
        "  if (row < M && col < N) {",
        "    float acc = 0.0f;",
        "    for (int k = 0; k < K; k++)",
        "      acc += A[row * K + k] * B[k * N + col];",
        "    C[row * N + col] = alpha * acc + beta * C[row * N + col];",
        "  }",
    ]
    assert "A[(size_t)row * K + k]" in printed(choose("flat", cube(65536))).text


@pytest.mark.parametrize("kernel", KERNELS)
def test_every_comment_is_kept(kernel):
    choice = choose(kernel, cube(64))
    # These constants only select code or a type, so the C has neither them nor their comments.
    numba = re.sub(r"(?m)^(SWAP|LAYOUT|GROUP|INPUTS) = .*", "", choice.job().text)
    comments = re.findall(r'# (.*)|"""(.*)"""', numba)
    assert comments and all(
        f"// {''.join(comment)}\n" in printed(choice).text for comment in comments
    )


def test_tests_on_the_shape_are_printed_and_not_decided():
    text = printed(choose("tensor", cube(4096))).text
    assert "rows_are_even = N % 2 == 0;" in text and "if (!ragged || " in text


def test_a_comment_stays_in_its_block():
    remarks = "            # inside\n        # after\n"
    text = in_c(job(edited(NAIVE, "        C[i, j]", f"{remarks}        C[i, j]")))
    assert "\n      // inside\n    }\n    // after\n" in text


@pytest.mark.parametrize("choice", [CHOICES[-1], choose("whole_rows", cube(16), tile=4)], ids=str)
def test_a_download_is_judged_at_any_shape_with_its_own_grid(choice):
    verdict = Case(Job(standalone_c(choice.launch()), choice.shape)).verdict()
    assert verdict.outcome == "pass" and verdict.tried > 8 and not verdict.caveats


def test_a_constant_that_is_edited_in_the_download_carries_through():
    choice = choose("pipelined", Shape(40, 70, 9), BM=32, BN=32, TM=4, TN=4, group=2)
    text = edited(standalone_c(choice.launch()), "BM = 32", "BM = 16")
    report = diagnose(Job(text, choice.shape))
    assert report.correct and report.counts == trace(choice.changed(BM=16).launch()).counts


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize("kernel", ["stream_k", "tensor"])
def test_nvcc_builds_the_download_with_no_warning(tmp_path, kernel):
    (tmp_path / "k.cu").write_text(
        standalone_c(choose(kernel, cube(1000), TM=4, TN=4, BM=32).launch())
    )
    built = subprocess.run(
        ["nvcc", "-arch=sm_80", "-c", "k.cu"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (built.returncode, built.stderr) == (0, "")


@pytest.mark.parametrize("name", [name for name in gallery.MISTAKES if name != "small-grid"])
def test_a_pasted_kernel_keeps_its_findings_in_c(name):
    numba = gallery.example(name)
    kinds = [
        {finding.kind for finding in diagnose(version).findings[:1]}
        for version in (numba, Job(in_c(numba), numba.shape))
    ]
    assert kinds[0] == kinds[1]


def test_a_name_that_means_another_side_is_not_taken_for_ours():
    text = edited(
        edited(NAIVE, "range(A.shape[1])", "range(N)"), "    if", "    N = B.shape[0]\n    if"
    )
    in_cuda = in_c(job(text))
    assert "int N = size_K;" in in_cuda and diagnose(job(in_cuda, (3, 6, 2))).correct


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("A[i, k]", "A[i, (k - A.shape[1]) % A.shape[1]]", "its C fails with out-of-bounds"),
        ("range(A.shape[1])", "range(min(-(-A.shape[1] // 3) * 3, A.shape[1]))", "its C fails"),
        ("A[i, k]", "A.T[k, i]", "no plain form"),
        (
            "        C[i, j]",
            "        i, j = j, i\n        i, j = j, i\n        C[i, j]",
            "no plain",
        ),
    ],
)
def test_what_c_would_do_otherwise_is_refused(old, new, message):
    with pytest.raises(Refusal, match=message):
        in_c(job(edited(NAIVE, old, new)))
