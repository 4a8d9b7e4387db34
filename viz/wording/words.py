"""Figures as they are written on the screen and in the terminal."""

from collections.abc import Iterable, Sequence
from decimal import Decimal

from tilescope.kernels.gpu.timing import Timing, TimingStatus
from tilescope.kernels.shape import Shape
from tilescope.kernels.tree.types import ElementType

AS_NUMBA = "Timed as Numba, printed from the checked tree: nvcc's time may differ."


def about_low_precision(inputs: str) -> str:
    return (
        f"A and B are in {inputs}, which is less exact than float32. Its share is of cuBLAS's "
        f"{inputs} product."
    )


def in_low_precision(inputs: ElementType) -> str:
    """Such as " in bf16", to follow a time. It is empty for float32."""
    return f" in {inputs.name}" if inputs.is_low_precision else ""


def three_digits(value: float) -> str:
    """Three significant digits, never with an exponent for large values."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.3g}"


def two_digits(value: float) -> str:
    """Two significant digits, never with an exponent."""
    return f"{Decimal(f'{value:.2g}'):,f}"


def percent(share: float) -> str:
    """In whole percents, but never rounded to all or nothing."""
    if 0.995 <= share < 1:
        return "over 99%"
    if 0 < share <= 0.005:
        return "under 1%"
    return f"{share:.0%}"


def plural(count: float, one: str, many: str = "") -> str:
    number = three_digits(count) if count % 1 else f"{count:,.0f}"
    return f"{number} {one if count == 1 else many or one + 's'}"


def sides(*lengths: int) -> str:
    return "×".join(map(str, lengths))


def duration(ms: float) -> str:
    return (
        f"{three_digits(ms * 1000)} µs"
        if ms < 0.9995
        else f"{ms:.1f} ms"
        if ms >= 10
        else f"{ms:#.3g} ms"
    )


def least_time(ms: float) -> str:
    """The drill's digits: 183.3 ms, 5.73 ms. A model, unlike a GPU, can also take days or ns."""
    if ms >= 1000:
        return f"{three_digits(ms / 1000)} s"
    return f"{three_digits(ms * 1e6)} ns" if ms < 0.001 else duration(ms)


def roughly(ms: float) -> str:
    """A modelled time: two digits, and marked."""
    for unit, scale in (("s", 1000), ("ms", 1), ("µs", 0.001)):
        if (value := float(f"{ms / scale:.2g}")) >= 1 or unit == "µs":
            break
    return f"≈ {value:,.10g} {unit}"


def times(ratio: float) -> str:
    return f"{ratio:.1f}×" if ratio < 100 else f"{ratio:,.0f}×"


def size(count: float) -> str:
    """Bytes of traffic, in powers of ten."""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count:,.0f} B"


def gflops(shape: Shape, timing: Timing) -> float:
    return shape.flop / timing.ms / 1e6


def spread(timing: Timing) -> str:
    """The sample furthest from the median."""
    return f"±{max(timing.ms_max - timing.ms, timing.ms - timing.ms_min) / timing.ms:.1%}"


def outcome(status: TimingStatus, shape: Shape) -> str:
    if not status.timing:
        return "no time" if status.state == "failed" else status.note
    timing = status.timing
    return f"{duration(timing.ms)} {spread(timing)} · {three_digits(gflops(shape, timing))} GFLOP/s"


def compact(shape: Shape) -> str:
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
    """Without its capital, unless it starts with a matrix's name."""
    return text if text.startswith("C ") else text[0].lower() + text[1:]


def binding(origins: Iterable[tuple[str, str, str]]) -> str:
    """Such as "A, B: by name · block 4x4, grid 2x2: from line 27"."""
    groups: dict[str, list[str]] = {}
    for name, value, source in origins:
        joint = " " if name in ("block", "grid") else " = "
        groups.setdefault(source, []).append(name if name == value else f"{name}{joint}{value}")
    return " · ".join(f"{', '.join(names)} ({source})" for source, names in groups.items())
