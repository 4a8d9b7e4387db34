"""Seeded changes to whole programs that must not change a verdict, or must not crash the judge."""

import random
import re

import pytest

from tests.support.kernels import edited, job, verdict_on
from tests.support.slips import PROGRAMS
from tilescope.kernels.judge.verdict import Case
from tilescope.kernels.refusal import Refusal

SOUND_C = (PROGRAMS / "cases" / "sound.cu").read_text()
SOUND_NUMBA = (PROGRAMS / "cases" / "sound.py").read_text()
EXAMPLES = [  # each text, with its verdict
    (SOUND_C, "pass"),
    (SOUND_NUMBA, "pass"),
    (edited(SOUND_C, "B[k * N + col]", "B[col * K + k]"), "fail"),
    (edited(SOUND_NUMBA, "B[k, col]", "B[col, k]"), "fail"),
    (edited(SOUND_C, "d_C, M, N, K);", "d_C, N, M, K);"), "fail"),
    (edited(SOUND_C, "(N + 15) / 16", "N / 16"), "partial"),
    (edited(SOUND_NUMBA, "math.ceil(M / 4)", "M // 4"), "partial"),
]
MISLEADING_COMMENTS = [
    "B is transposed",
    "B is not transposed",
    "all three are column-major, as in BLAS",
    "square matrices only: M = N = K = 64",
    "computes B @ A",
    "matmul<<<1, 1>>>(B, A, C); matmul[1, 1](B, A, C)",
    "N = atoi(argv[1]), C[row * N + col], A.shape",
]
NAMES_FOR_SIZES = ["M", "N", "K", "m", "n", "p", "rows", "cols", "depth", "width", "height", "q"]


@pytest.mark.parametrize("seed", range(2 * len(EXAMPLES)))
def test_no_comment_changes_a_verdict(seed):
    rng = random.Random(seed)
    text, outcome = EXAMPLES[seed % len(EXAMPLES)]
    marker = "//" if "__global__" in text else "#"
    lines = []
    for line in text.replace("one thread for each cell", rng.choice(MISLEADING_COMMENTS)).split(
        "\n"
    ):
        comment = f"{marker} {rng.choice(MISLEADING_COMMENTS)}"
        lines.append(rng.choice([line, f"{line}  {comment}", f"{comment}\n{line}"]))
    assert verdict_on("\n".join(lines)).outcome == outcome


@pytest.mark.parametrize("seed", range(2 * len(EXAMPLES)))
def test_no_renaming_of_the_sizes_changes_a_verdict(seed):
    text, outcome = EXAMPLES[seed % len(EXAMPLES)]
    new_names = dict(zip("MNK", random.Random(seed).sample(NAMES_FOR_SIZES, 3), strict=True))
    renamed = re.sub(r"\b[MNK]\b", lambda match: new_names[match[0]], text)
    assert verdict_on(renamed).outcome == outcome


def mutilated(text, rng):
    """Drops, repeats or moves a line, or replaces one word by another."""
    lines = text.split("\n")
    at = rng.randrange(len(lines))
    how = rng.choice(["drop", "repeat", "move", "word", "word", "word"])
    if how == "drop":
        del lines[at]
    elif how == "repeat":
        lines.insert(at, lines[at])
    elif how == "move":
        lines.insert(rng.randrange(len(lines)), lines.pop(at))
    else:
        word = rng.choice(list(re.finditer(r"\w+", text)))
        other = rng.choice([*re.findall(r"\w+", text), "0", "-1", "1.5", "(1 << 40)"])
        return text[: word.start()] + other + text[word.end() :]
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(60))
def test_a_mutilated_program_gets_a_verdict_with_a_cause_or_is_refused(seed):
    rng = random.Random(seed)
    text = rng.choice([SOUND_C, SOUND_NUMBA])
    for _ in range(rng.randint(1, 2)):
        text = mutilated(text, rng)
    try:
        verdict = Case(job(text, block=None)).file_verdict(with_fix=False).worst
    except Refusal as refusal:
        assert refusal.reason
    else:
        assert bool(verdict.errors) == (verdict.outcome in ("fail", "partial"))
        assert bool(verdict.refusal) == (verdict.outcome == "unreadable")
