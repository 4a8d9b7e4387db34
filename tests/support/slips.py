"""Correct whole programs, and the same programs with one slip each, as students make them.

Slips are found by patterns, so a new base program needs no list of its own. Some slips are
harmless. Only a real run tells which: tests/benchmarks/slip_truth.py makes those runs.
"""

import hashlib
import itertools
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PROGRAMS = Path(__file__).parents[1] / "data" / "programs"
SLIPS_PER_BASE = 10
# The verdict that is due for each thing that a real run can show.
OUTCOMES = {"right": "pass", "partial": "partial", "wrong": "fail", "does not compile": "fail"}


class Slip(NamedTuple):
    name: str  # a file name that tells the base, but not the slip
    text: str
    line: int  # counted from 1; for a removed line, where it was
    kind: str

    @property
    def base(self) -> str:
        return re.sub(r"_\d+\.", ".", self.name)


SQUARE_BLOCK = r"(dim3 (?:block|dimBlock|threads)|blockdim = |threads = )\((\w+), \2\b"

# For each kind of slip, pairs of a pattern and what is typed in its place.
SUBSTITUTIONS = {
    "x for y": [(r"(?<=\w)\.x\b", ".y"), (r"(?<=\w)\.y\b", ".x")],
    "wrong built-in": [
        (r"blockDim\.", "gridDim."),
        (r"gridDim\.", "blockDim."),
        (r"blockIdx\.", "threadIdx."),
        (r"threadIdx\.", "blockIdx."),
    ],
    "wrong axis": [(r"(?<=\w)\[0\]", "[1]"), (r"(?<=\w)\[1\]", "[0]")],
    "subscripts exchanged": [
        (r"(?<=\w)\[([^][]+)\]\[([^][]+)\]", r"[\2][\1]"),
        (r"(?<=\w)\[([^][,]+), ([^][,]+)\](?!\()", r"[\2, \1]"),
        (r"\[(\w+) \* ([\w.]+) \+ (\w+)\]", r"[\3 * \2 + \1]"),
        (r"(\w+), (\w+)(?= = cuda\.grid| = \w+\.shape)", r"\2, \1"),
    ],
    "off by one": [
        (r" < ", " <= "),
        (r" >= ", " > "),
        (r"(for \(int \w+ = )0", r"\g<1>1"),
        (r"(; \w+ < [\w.]+);", r"\1 - 1;"),
        (r"range\(([^,]+)\):", r"range(1, \1):"),
        (r"range\(([^,]+)\):", r"range(\1 - 1):"),
        (r" - 1\) /", ") /"),
    ],
    "wrong comparison": [
        (r" < ", " > "),
        (r" >= ", " < "),
        (r" && ", " || "),
        (r" \|\| ", " && "),
        (r" and ", " or "),
    ],
    "wrong operator": [
        (r"(?<=[\w)\]]) \* (?!sizeof)", " + "),
        (r" \+ (?=[a-z])", " * "),
        (r" % ", " / "),
        (r"(?<=idx) //? ", " % "),
    ],
    "term dropped": [
        (r" \* (cuda\.)?blockDim\.[xy]", ""),
        (r" \* [A-Z_]{2,}\b", ""),
        (r"\b(k0|base|start|t \* \w+) \+ ", ""),
        (r"\((\w+(?: \* \w+)? \+ \w+)\) \*", r"\1 *"),
    ],
    "no round-up": [
        (r"\(([\w.\[\] *]+) \+ (?:[\w.]+ - 1|\d+)\) (//?) ", r"\1 \2 "),
        (r"\(([\w.]+) - 1\) / ([\w.]+) \+ 1", r"\1 / \2"),
        (r"ceil\(\(float\)", "ceil("),
        (r"(?:math|np)\.ceil\((\w+) / ([\w\[\]]+)\)", r"\1 // \2"),
        (r"CEIL_DIV\((\w+), (\w+)\)", r"\1 / \2"),
    ],
    "= for +=": [(r"^(\s*(?!for )\S[^;]*?) \+= ", r"\1 = ")],
    "+= for =": [(r"^(.*\w\[[^=]*\]) = (?=[a-z]\w*(\[.*\])?;?$)", r"\1 += ")],
    "zeroing removed": [(r"((?:float|double) \w+(?:\[\w+\])*) = \{?0[.0f]*\}?;", r"\1;")],
    "guard removed": [
        (r"if \([^()]*\) (?=\w+\[)", ""),
        (r"\([^()]*\) \? (.*) : 0[.0f]*;", r"\1;"),
    ],
    "half a guard": [
        (r"(\(|if )[^()]+ (?:&&|\|\||and) ", r"\1"),
        (r" (?:&&|\|\||and) [^():]+", ""),
    ],
    "missing sizeof": [(r" \* sizeof\(\w+\)", ""), (r"sizeof\(\w+\) \* ", "")],
    "wrong copy direction": [
        ("HostToDevice", "DeviceToHost"),
        ("DeviceToHost", "HostToDevice"),
    ],
    "wrong type": [
        (r"\b(?:float|double)(?= \w+(\[.*\])?( = .*)?;)", "int"),
        (r"sizeof\(double\)", "sizeof(float)"),
        (r"sizeof\(float\)", "sizeof(double)"),
        (r"np\.float\d\d", "np.int32"),
        (r"np\.float32", "np.float64"),
        (r"numba\.float32", "numba.int32"),
    ],
    "not shared": [(r"__shared__ ", ""), (r"cuda\.shared\.", "cuda.local.")],
    "grid and block exchanged": [
        (r"<<<(\w+), (\w+)>>>", r"<<<\2, \1>>>"),
        (r"\[(\w+|\(.*\)), (\w+|\(.*\))\]\(", r"[\2, \1]("),
    ],
    "wrong block size": [
        (SQUARE_BLOCK, r"\1(8, 8"),
        (SQUARE_BLOCK, r"\1(64, 64"),
        (r"(dim3 \w+)\((\w+), \2\)", r"\1(\2 * \2)"),
    ],
    "zeros not asked for": [(r"np\.zeros", "np.empty"), (r"np\.zeros", "np.ones")],
}

# Lines that are left out whole.
OMISSIONS = {
    "barrier removed": r"syncthreads\(\)",
    "wait removed": r"cudaDeviceSynchronize|cuda\.synchronize",
    "copy removed": r"cudaMemcpy\(|^\s*\w+\.copy_to_host\(\w+\)",
    "zeroing removed": r"cudaMemset|^\s*\w+\[.*\] = 0[.0f]*;?$",
    "guard removed": r"if \(.*\) return;",
}

# Names that match the same pattern are typed for one another.
CONFUSIONS = {
    "wrong size": [r"[MNK]", r"[mnp]", r"rows|cols|inner", r"(ROWS|COLS)_[AB]", r"width|height"],
    "wrong tile size": [r"B[MNK]|T[MN]"],
    "wrong byte count": [r"(size|bytes)_?[ABC]"],
    "wrong index": [r"row|col", r"t[xy]", r"[ijk]", r"[xy]", r"[a-z_]+(Row|Col|_row|_col)"],
    "wrong array": [
        r"[ABC]",
        r"[ab]",
        r"(d_?|dev)([ABCabc]|left|right|out)",
        r"(h_|host)[ABCabc]",
        r"[abc]_gpu",
        r"[AB]s|s[AB]|tile_[ab]",
    ],
}

DEVICE_FUNCTION = re.compile(r"__global__|__device__|@cuda\.jit")
LAUNCH = r">>>\(|\]\(|(gpu_matmul|gpuMultiply|OnGpu)\("
GRID = r"(?i:dim3 \w*(grid|blocks)\w*\(|grid = \()|\w\[\("
# Host lines that allocate, copy, size or launch. Making inputs and checking results are left alone.
HOST_WORK = re.compile(
    rf"{LAUNCH}|cudaM|cudaDeviceSync|cuda\.|copy_to_host|sizeof|malloc|dim3|np\.(zeros|empty)"
    r"|^\s*(int )?\w*(?i:block|grid|threads|tiles)[\w.]* = |vector<float> C"
)
# A name that follows one of these is being declared, and renaming it is not a slip.
DECLARING = re.compile(r"(\b(int|float|double|size_t|for)|float>|(float|double) ?\*) ?$")


def bases() -> dict[str, str]:
    """The text of each correct program, by file name."""
    paths = sorted(path for path in (PROGRAMS / "bases").iterdir() if path.is_file())
    return {path.name: path.read_text() for path in paths}


def recorded_runs() -> dict[str, dict[str, str]]:
    """By file name, the `hash` of each text that was run on an H100, and the `truth` it showed."""
    return json.loads((PROGRAMS / "slips_h100.json").read_text())


def digest(text: str) -> str:
    """A short hash, which ties a stored truth to the text that was run."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def slips(seed: int) -> list[Slip]:
    """Slips of different kinds in each base. An odd and an even seed share none."""
    chosen = []
    for base, text in bases().items():
        by_kind: dict[str, list[Slip]] = {}
        for slip in every_slip(base, text):
            if int(digest(slip.text), 16) % 2 == seed % 2:
                by_kind.setdefault(slip.kind, []).append(slip)
        generator = random.Random(f"{seed} {base}")
        stem, suffix = base.split(".")
        kinds = generator.sample(sorted(by_kind), len(by_kind))
        # Few lines are barriers, yet a missing one is the classic slip, so it is always taken.
        kinds.sort(key=lambda kind: kind != "barrier removed")
        for number, kind in enumerate(kinds[:SLIPS_PER_BASE]):
            slip = generator.choice(by_kind[kind])
            chosen.append(slip._replace(name=f"{stem}_{seed}{number:02}.{suffix}"))
    return chosen


def every_slip(base: str, text: str) -> Iterator[Slip]:
    """Each different text that one slip makes of a program."""
    lines = text.splitlines()
    seen = {text}
    for index in open_to_slips(lines):
        edits = [
            (kind, index, [*lines[:index], line, *lines[index + 1 :]])
            for kind, line in mistyped(lines, index)
        ]
        for kind, at, edited in [*edits, *omitted(lines, index)]:
            slipped = "\n".join(edited) + "\n"
            if slipped not in seen:
                seen.add(slipped)
                yield Slip(base, slipped, at + 1, kind)


def open_to_slips(lines: list[str]) -> Iterator[int]:
    """The indices of the lines in kernels' bodies, and of the host's lines that serve the GPU."""
    on_device = False
    for index, line in enumerate(lines):
        if not line.strip() or line.lstrip().startswith(("#", "//", "/*", '"""')):
            continue
        if DEVICE_FUNCTION.search(line):
            on_device = True
        elif line.startswith(("def ", "void ", "{")):
            on_device = on_device and bool(DEVICE_FUNCTION.search(lines[index - 1]))
        elif indent(line) == 0:
            on_device = False
            if HOST_WORK.search(line):
                yield index
        elif on_device or (HOST_WORK.search(line) and "expected" not in line):
            yield index


def mistyped(lines: list[str], index: int) -> Iterator[tuple[str, str]]:
    """Each way to mistype a line, as the kind of slip and the line that results."""
    line = lines[index]
    for kind, substitutions in SUBSTITUTIONS.items():
        for pattern, replacement in substitutions:
            for match in re.finditer(pattern, line):
                yield kind, line[: match.start()] + match.expand(replacement) + line[match.end() :]

    names = names_in_scope(lines, index)
    for match in re.finditer(r"\w+", line):
        before, after = line[: match.start()], line[match.end() :]
        assigned = re.match(r"(, \w+)? = ", after)
        if assigned or DECLARING.search(before) or re.search(r"for \(.*; $", before):
            continue
        for kind, families in CONFUSIONS.items():
            for family, other in itertools.product(families, names):
                if re.fullmatch(family, match[0]) and re.fullmatch(family, other):
                    yield kind, before + other + after

    for kind, opening in [
        ("grid axes exchanged", GRID),
        ("arguments exchanged", LAUNCH),
        ("copy's ends exchanged", r"cudaMemcpy\("),
        ("shape exchanged", r"(device_array|zeros|empty)\(\("),
    ]:
        if call := re.search(opening, line):
            for exchanged in exchanged_arguments(line, call.end(), every=opening == LAUNCH):
                yield kind, exchanged


def exchanged_arguments(line: str, start: int, every: bool) -> Iterator[str]:
    """A line with the first two, or `every` two neighbours, exchanged in the list at `start`."""
    arguments, depth = [""], 0
    for character in line[start:]:
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            break
        if character == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += character
    rest = line[start + len(",".join(arguments)) :]
    arguments = [argument.strip() for argument in arguments]
    for first in range(len(arguments) - 1):
        if every or first == 0:
            exchanged = list(arguments)
            exchanged[first : first + 2] = arguments[first + 1], arguments[first]
            yield line[:start] + ", ".join(exchanged) + rest


def omitted(lines: list[str], index: int) -> Iterator[tuple[str, int, list[str]]]:
    """Each way to leave a line out, as the kind of slip, where it is and the lines that remain."""
    line = lines[index]
    for kind, pattern in OMISSIONS.items():
        if re.search(pattern, line):
            # An `else` or a loop goes with the only statement that it holds.
            start = index
            while indent(lines[index + 1]) <= indent(lines[start - 1]) < indent(lines[start]):
                start -= 1
            yield kind, start, lines[:start] + lines[index + 1 :]

    if re.fullmatch(r"\s*if .*[{):]", line):
        end = index + 1
        while indent(lines[end]) > indent(line):
            end += 1
        step = indent(lines[index + 1]) - indent(line)
        body = [inner[step:] for inner in lines[index + 1 : end]]
        if body[0].strip() == "return":
            body = []
        if line.endswith("{"):
            end += 1
        if "else" not in lines[end]:
            yield "guard removed", index, lines[:index] + body + lines[end:]


def names_in_scope(lines: list[str], index: int) -> list[str]:
    """The names on a line, in the headers round it and in the statements that lead to it."""
    visible = [lines[index].split(" = ")[-1]]
    level = indent(lines[index])
    for line in reversed(lines[:index]):
        code = line.strip()
        if code in ("", "{") or code.startswith(("//", "/*", "# ", '"""')):
            continue
        if indent(line) < level:
            level = indent(line)
            visible.append(line)
        elif indent(line) == level and not re.match(r"for |def |__\w+__ \w+ \w+\(|void ", code):
            visible.append(line)
    return sorted(set(re.findall(r"(?<!\.)\b\w+|width|height", " ".join(visible))))


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
