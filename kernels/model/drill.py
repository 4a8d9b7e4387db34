"""The arithmetic-intensity drill as questions, for any device and shape."""

import re
from dataclasses import dataclass
from decimal import Decimal

from kernels.model.occupancy import occupancy
from kernels.model.roofline import NAIVE, Roofline, Tile, square
from kernels.refusal import Refusal, quoted


@dataclass(frozen=True)
class Question:
    text: str
    unit: str
    answer: float
    working: str
    whole: bool = False  # a count, which has no rounding

    def accepts(self, typed: str) -> bool:
        """Right to within 1%, or to the digits given if there are two or more."""
        number = parse_number(typed.strip().removesuffix(self.unit))
        if self.whole:
            return number == self.answer
        _, digits, exponent = number.as_tuple()
        rounding = 0.5 * 10.0 ** int(exponent) if len(digits) > 1 else 0
        return abs(float(number) - self.answer) <= max(rounding, 0.01 * self.answer)


def parse_number(text: str) -> Decimal:
    words = text.strip().rstrip("x×").strip()
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d*)?", words):
        words = words.replace(",", "")
    if not re.fullmatch(r"(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,2})?", words):
        raise Refusal(
            f"{quoted(text)} is not a positive number. Write it in the stated unit, with a point "
            "for decimals, like 137.4."
        )
    return Decimal(words)


def figure(value: float) -> str:
    """Four significant digits, with no exponent for ordinary sizes."""
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def questions(model: Roofline) -> list[Question]:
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
        Question(
            "What is the smallest T that reaches the ridge?",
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
            f"How much shared memory does T = {T} need?",
            "bytes",
            square(T).shared_bytes(e),
            f"2·T²·{e} B = 2·{T}²·{e}",
            True,
        ),
    ]
    for side in (64, 128):
        intensity = model.ideal_intensity(Tile(side, side, 8, 8, 8))
        working = f"2·BM·BN ÷ ({e}·(BM + BN)) = 2·{side}·{side} ÷ ({e}·{2 * side})"
        asked.append(
            Question(
                f"What is the intensity of one {side}×{side} register-blocked tile?",
                "FLOP/byte",
                intensity,
                working,
            )
        )
    big = Tile(128, 128, 8, 8, 8)
    shared = big.shared_bytes(e)
    blocks = occupancy(device, big.threads, shared, big.registers).limits["shared memory"] or 0
    reserved = " + 1,024 reserved" * ((device.capability or (0, 0)) >= (8, 0))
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
            "How many such blocks fit an SM, by shared memory alone?",
            "blocks",
            blocks,
            f"⌊{device.shared_per_sm:,} ÷ ({shared:,}{reserved})⌋",
            True,
        ),
    ]
