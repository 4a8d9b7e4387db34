"""The arithmetic-intensity drill as questions, for any device and shape."""

from dataclasses import dataclass, replace
from decimal import Decimal

from tilescope.kernels.model.answers import read_answer, scales_to
from tilescope.kernels.model.devices import KB, short_name
from tilescope.kernels.model.occupancy import reserved_bytes
from tilescope.kernels.model.roofline import NAIVE, Roofline, Tile, square


@dataclass(frozen=True)
class Question:
    text: str
    unit: str
    answer: float
    working: str
    whole: bool = False  # a count, which has no rounding

    @property
    def solution(self) -> str:
        unit = self.unit.removesuffix("s") if self.answer == 1 else self.unit
        return f"{self.working} = {figure(self.answer)} {unit}"

    def accepts(self, typed: str) -> bool:
        return self._matches(*read_answer(typed, self.unit))

    def accepts_in_some_unit(self, typed: str) -> bool:
        number, _ = read_answer(typed, self.unit)
        return any(self._matches(number, scales) for scales in scales_to(self.unit).values())

    def _matches(self, number: Decimal, scales: list[float]) -> bool:
        """Right to within 1%, or to the digits given if there are two or more."""
        if self.whole and scales == [1]:
            return number == self.answer
        _, digits, exponent = number.as_tuple()
        rounding = 0.5 * 10.0 ** int(exponent) if len(digits) > 1 else 0
        return any(
            abs(float(number) * scale - self.answer) <= max(rounding * scale, 0.01 * self.answer)
            for scale in scales
        )


def figure(value: float) -> str:
    """Four significant digits, with no exponent for ordinary sizes."""
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _as_stated(model: Roofline) -> Roofline:
    """With the rounded figures that the learner is given, so that the answers follow from them."""
    flops, bandwidth = (
        1e12 * float(figure(rate / 1e12).replace(",", ""))
        for rate in (model.peak, model.device.bandwidth)
    )
    shared = model.device.shared_per_sm // KB * KB
    device = replace(model.device, flops=flops, bandwidth=bandwidth, shared_per_sm=shared)
    return replace(model, device=device, matrix_cores=False)


def givens(model: Roofline) -> str:
    device = _as_stated(model).device
    return (
        f"{short_name(device)}{' with matrix cores' * model.matrix_cores}: "
        f"{figure(device.flops / 1e12)} TFLOP/s, {figure(device.bandwidth / 1e12)} TB/s, "
        f"{device.shared_per_sm // KB:,} KB of shared memory an SM. "
        f"M×N×K is {model.shape.pretty}, at {model.element} bytes an element. "
        "No cache hits, stores of C ignored; GB is 10⁹ bytes, and KB is 1,024."
    )


def _least_time(model: Roofline, tile: Tile, which: str) -> Question:
    working = (
        f"max(traffic ÷ bandwidth, work ÷ peak) = max({figure(model.memory_ms(tile))} ms, "
        f"{figure(model.compute_ms)} ms)"
    )
    return Question(f"What is the least time {which}?", "ms", model.least_ms(tile), working)


def questions(model: Roofline) -> list[Question]:
    model = _as_stated(model)
    (M, N, K), e, device = model.shape, model.element, model.device
    work, naive, T = model.shape.flop / 1e9, model.traffic(NAIVE) / 1e9, model.ridge_tile
    speed = f"{figure(model.peak / 1e12)} TFLOP/s ÷ {figure(device.bandwidth / 1e12)} TB/s"
    asked = [
        Question("How much work is the product?", "GFLOP", work, f"2·M·N·K = 2·{M}·{N}·{K}"),
        Question("Where is the ridge?", "FLOP/byte", model.ridge, f"peak ÷ bandwidth = {speed}"),
        Question(
            "How many bytes does one naive thread load?",
            "bytes",
            2 * K * e,
            f"2·K·{e} B = 2·{K}·{e}",
            True,
        ),
        Question(
            "What is the naive kernel's intensity?",
            "FLOP/byte",
            model.intensity(NAIVE),
            f"2·K FLOP ÷ 2·K·{e} B",
        ),
        Question(
            "How much does the naive kernel move?",
            "GB",
            naive,
            f"M·N·2·K·{e} B = {M}·{N}·2·{K}·{e}",
        ),
        Question(
            "How many times the size of A, B and C is that?",
            "times",
            model.amplification(NAIVE),
            f"{figure(naive)} GB ÷ {figure(model.data_bytes / 1e6)} MB",
        ),
        _least_time(model, NAIVE, "for the naive kernel"),
    ]
    for side in (16, 32, 64):
        moved = model.traffic(square(side)) / 1e9
        formula = f"{e} B·K·(M·⌈N/T⌉ + N·⌈M/T⌉) = {e}·{K}·({M}·⌈{N}/{side}⌉ + {N}·⌈{M}/{side}⌉)"
        asked += [
            Question(f"How much moves with tile T = {side}?", "GB", moved, formula),
            Question(
                f"What is the intensity at T = {side}?",
                "FLOP/byte",
                model.intensity(square(side)),
                f"work ÷ traffic = {figure(work)} GFLOP ÷ {figure(moved)} GB",
            ),
        ]
    asked += [
        _least_time(model, square(32), "at T = 32"),
        _least_time(model, square(64), "at T = 64"),
        Question(
            "What is the least time past the ridge?",
            "ms",
            model.compute_ms,
            f"work ÷ peak = {figure(work)} GFLOP ÷ {figure(model.peak / 1e12)} TFLOP/s",
        ),
        Question(
            "What is the smallest T that reaches the ridge, if it divides the shape?",
            "elements",
            T,
            f"T ÷ {e} ≥ {figure(model.ridge)}, so T",
            True,
        ),
        Question(
            f"How many threads does T = {T} need, at one per output?",
            "threads",
            T * T,
            f"T² = {T}²",
            True,
        ),
        Question(
            f"How much shared memory do two {T}×{T} tiles need?",
            "bytes",
            2 * T * T * e,
            f"2·T²·{e} B = 2·{T}²·{e}",
            True,
        ),
    ]
    for side in (64, 128):
        intensity = model.ideal_intensity(Tile(side, side, 8, 8, 8))
        working = f"2·BM·BN ÷ ({e}·(BM + BN)) = 2·{side}·{side} ÷ ({e}·{2 * side})"
        asked.append(
            Question(
                f"What is the intensity of one whole {side}×{side} register-blocked tile?",
                "FLOP/byte",
                intensity,
                working,
            )
        )
    big = Tile(128, 128, 8, 8, 8)
    shared = big.shared_bytes(e)
    reserved = reserved_bytes(device)
    return [
        *asked,
        Question(
            "With 128×128 and TM = TN = 8, how many threads?",
            "threads",
            big.threads,
            "(128 ÷ 8)²",
            True,
        ),
        Question(
            "And with BK = 8, how much shared memory?",
            "bytes",
            shared,
            f"BK·(BM + BN)·{e} B = 8·256·{e}",
            True,
        ),
        Question(
            "How many such blocks fit an SM, by shared memory alone?"
            + " The driver keeps 1 KB more for each block." * bool(reserved),
            "blocks",
            device.shared_per_sm // (shared + reserved),
            f"⌊{device.shared_per_sm:,} ÷ "
            + (f"({shared:,} + {reserved:,})⌋" if reserved else f"{shared:,}⌋"),
            True,
        ),
    ]
