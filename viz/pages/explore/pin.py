"""Makes the card that compares the current choice with one that the viewer pinned earlier.

A choice is a built-in kernel with its settings and a shape. A `Timed` holds a choice, any
measurement of it (`status`), and the time model's account of it (`why`).
"""

from ....kernels.costs.difference import MoreWorkPastAnEdge, difference
from ....kernels.model.devices import short_name
from ...player.deck import Bar, Card
from ...views.names import distinct_names
from ...views.timed import Timed
from ...views.timings import Timings, provenance
from ...wording import reasons, words

TITLE = "Pinned against this choice"
SAME_TIME_RATIO = 1.03  # measured times that are closer than this count as equal


def pin_card(timings: Timings, pinned: Timed, current: Timed) -> Card:
    """Returns both times, and the main difference that the time model sees between them."""
    if pinned.status.is_wrong:  # on the GPU it computed a wrong C
        return Card(TITLE, why=f"The pinned one: {pinned.status.note}")
    if current.status.is_wrong:
        return Card(TITLE, why=f"This one: {current.status.note}")
    pinned_name, current_name = distinct_names([pinned.choice, current.choice])
    same_shape = pinned.choice.shape == current.choice.shape
    card = Card(TITLE, note=_sources(timings, pinned, current), why=_comparison(pinned, current))
    card.choices = [
        _row(f"Pinned: {pinned_name}", pinned, same_shape=same_shape, current=False),
        _row(f"This: {current_name}", current, same_shape=same_shape, current=True),
    ]
    if timings.lack:  # a sentence on the instructions that this machine's GPU lacks
        card.facts.append(timings.lack)
    return card


def _row(label: str, result: Timed, *, same_shape: bool, current: bool) -> Bar:
    if result.choice.inputs.is_low_precision:
        label += f", {result.choice.inputs.name}"
    if same_shape:
        return result.bar(label, result.ms, current=current)
    # Bars would compare unequal amounts of work, so the row has only its time and its shape.
    return result.bar(label, note=f"at {words.compact(result.choice.shape)}", current=current)


def _sources(timings: Timings, pinned: Timed, current: Timed) -> str:
    """Says where the two times come from."""
    measured = [result.status for result in (pinned, current) if result.status.timing]
    sentences = []
    if measured:
        sentences.append(provenance(timings, measured))
    if len(measured) < 2:
        sentences.append(f"≈ is modelled for {short_name(current.why.device)}.")
    return " ".join(sentences)


def _comparison(pinned: Timed, current: Timed) -> str:
    if pinned.choice.inputs != current.choice.inputs:
        input_types = pinned.choice.inputs, current.choice.inputs
        less_exact = min(input_types, key=lambda element: element.significant_bits).name
        return f"One has A and B in {less_exact}, on matrix cores: it is less exact than the other."
    if pinned.choice.shape != current.choice.shape:
        return "Their shapes differ."
    if pinned.choice == current.choice:
        return "Now change something, and the main difference shows here."
    return _main_difference(pinned, current)


def _main_difference(pinned: Timed, current: Timed) -> str:
    """Says why the slower of two choices of one shape is slower."""
    if pinned.status.timing and current.status.timing:
        fast, slow = sorted((pinned, current), key=lambda result: result.ms)
        if slow.ms < SAME_TIME_RATIO * fast.ms:
            return "They take about the same time."
        unexplained = "The model does not explain this gap."
    else:
        fast, slow = sorted((pinned, current), key=lambda result: result.why.time.ms)
        unexplained = "The model sees little difference."
    main = difference(slow.why, fast.why)
    if not main:
        return unexplained
    # `worded_difference` gives the rest of a sentence about the slower choice.
    subject = "The pinned one" if slow is pinned else "This one"
    sentence = f"{subject} {reasons.worded_difference(main)}"
    are_sums_dropped = slow.why.work.kept_share < 1 or fast.why.work.kept_share < 1
    if isinstance(main, MoreWorkPastAnEdge) and are_sums_dropped:
        # The sentence gives a share of multiply-adds outside the matrices. Without this clause it
        # would seem to contradict the Whole GPU picture's share of the tiles' area outside C.
        return f"{sentence}, after the compiler drops the sums that no thread stores."
    return f"{sentence}."
