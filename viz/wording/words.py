"""Formats numbers, times and short phrases, for the screen and for the terminal."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from ...kernels.gpu.timing import Timing, TimingStatus
from ...kernels.shape import Shape
from ...kernels.tree.types import ElementType

# The caveat on the time of a CUDA C kernel. To be run, its IR (the tree) is printed as Numba.
TIMED_AS_NUMBA_NOTE = "Timed as Numba, printed from the checked tree: nvcc's time may differ."


def about_low_precision(inputs: str) -> str:
    """Returns the caveat on the time of a kernel whose A and B have the type named `inputs`.

    The "share" that it mentions is the kernel's speed as a fraction of cuBLAS's.
    """
    return (
        f"A and B are in {inputs}, which is less exact than float32. Its share is of cuBLAS's "
        f"{inputs} product."
    )


def in_low_precision(inputs: ElementType) -> str:
    """Returns a phrase to follow a time, such as " in bf16", or "" for float32."""
    return f" in {inputs.name}" if inputs.is_low_precision else ""


def three_digits(value: float) -> str:
    """Rounds to three significant digits, but gives a larger number all its whole digits."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def two_digits(value: float) -> str:
    """Rounds to two significant digits, and never uses an exponent."""
    return f"{Decimal(f'{value:.2g}'):,f}"


def percent(share: float) -> str:
    """Formats a share as a whole percentage, but never rounds it to 0% or 100%."""
    if 0.995 <= share < 1:
        return "over 99%"
    if 0 < share <= 0.005:
        return "under 1%"
    return f"{share:.0%}"


def plural(count: float, singular: str, irregular: str = "") -> str:
    """Returns a count with its noun, as in "3 blocks". `irregular` replaces the plural in "s"."""
    number = three_digits(count) if count % 1 else f"{count:,.0f}"
    if count == 1:
        return f"{number} {singular}"
    return f"{number} {irregular or singular + 's'}"


def sides(*lengths: int) -> str:
    """Formats the sides of a tile or a matrix, as in "64×128", with no spaces."""
    return "×".join(map(str, lengths))


def duration(ms: float) -> str:
    """Formats a measured time, as in "109 µs", "2.69 ms" or "183.3 ms"."""
    if ms < 0.9995:  # anything longer would round to 1,000 µs
        return f"{three_digits(ms * 1000)} µs"
    if ms < 10:
        return f"{ms:#.3g} ms"
    return f"{ms:.1f} ms"


def least_time(ms: float) -> str:
    """Formats the roofline's lower bound on a time, which can be anything from ns to days."""
    if ms >= 1000:
        return f"{three_digits(ms / 1000)} s"
    if ms < 0.001:
        return f"{three_digits(ms * 1e6)} ns"
    return duration(ms)


def roughly(ms: float) -> str:
    """Formats a modelled time, as in "≈ 2.7 ms"."""
    return f"≈ {two_digit_duration(ms)}"


def two_digit_duration(ms: float) -> str:
    """Formats a time with two significant digits, in s, ms or µs."""
    for unit, ms_per_unit in (("s", 1000), ("ms", 1), ("µs", 0.001)):
        value = float(f"{ms / ms_per_unit:.2g}")
        if value >= 1 or unit == "µs":
            break
    return f"{value:,.10g} {unit}"


def times(ratio: float) -> str:
    """Formats a ratio, as in "4.2×" or "130×", with a decimal below 100."""
    return f"{ratio:.1f}×" if ratio < 100 else f"{ratio:,.0f}×"


def size(count: float) -> str:
    """Formats a count of bytes in decimal units, as bandwidths are quoted: 1 kB is 1,000 B."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count:,.0f} B"


def gflops(shape: Shape, timing: Timing) -> float:
    """Returns the speed of a measured product, in GFLOP/s."""
    return shape.flop / timing.ms / 1e6


def spread(timing: Timing) -> str:
    """Formats how far the furthest timed run was from the median, as in "±0.4%"."""
    return f"±{max(timing.ms_max - timing.ms, timing.ms - timing.ms_min) / timing.ms:.1%}"


def outcome(status: TimingStatus, shape: Shape) -> str:
    """Formats a measurement's time, spread and speed, or says why there is no time."""
    timing = status.timing
    if not timing:
        return "no time" if status.state == "failed" else status.note
    return f"{duration(timing.ms)} {spread(timing)} · {three_digits(gflops(shape, timing))} GFLOP/s"


def compact(shape: Shape) -> str:
    """Formats a shape as "4096³" if M, N and K are equal, and otherwise with all three."""
    return f"{shape.M}³" if len(set(shape)) == 1 else shape.pretty


def listed(names: Sequence[str]) -> str:
    """Joins names as a sentence does: "a", "a and b", or "a, b and c"."""
    if len(names) <= 1:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def capitalised(text: str) -> str:
    """Gives the text a first capital. Unlike `str.capitalize`, it leaves "L1" or "SM" alone."""
    return text[:1].upper() + text[1:]


def in_mid_sentence(text: str) -> str:
    """Lowers the text's first letter, unless that is the name of the matrix C."""
    return text if text.startswith("C ") else text[0].lower() + text[1:]


def binding(origins: Iterable[tuple[str, str, str]]) -> str:
    """Says what a user's kernel was launched with, grouped by how each part was worked out.

    Each origin is a name, its value, and how that value was found. The result reads like
    "A, B (by name) · block 4x4, grid 2x2 (from line 27)".
    """
    phrases_by_source: dict[str, list[str]] = {}
    for name, value, source in origins:
        if name == value:
            phrase = name
        elif name in ("block", "grid"):
            phrase = f"{name} {value}"
        else:
            phrase = f"{name} = {value}"
        phrases_by_source.setdefault(source, []).append(phrase)
    return " · ".join(
        f"{', '.join(phrases)} ({source})" for source, phrases in phrases_by_source.items()
    )
