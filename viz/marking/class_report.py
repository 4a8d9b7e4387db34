"""The table of a class's verdicts as one HTML file, with each failure's animation in it."""

import os
from collections import Counter
from html import escape
from typing import NamedTuple

from tilescope.kernels.source.find import tidy
from tilescope.kernels.source.saved import place_of
from tilescope.viz.marking.mark import MODELLED_AT, Mark
from tilescope.viz.player.bundle import is_offline_page, offline_page
from tilescope.viz.player.deck import Card, Deck, Slide, Variant
from tilescope.viz.wording import words

_SIGNS = {"pass": "✓", "fail": "✕", "unreadable": "?"}


class Submission(NamedTuple):
    name: str
    text: str
    mark: Mark

    @property
    def place(self) -> str:
        return place_of(self.mark.line, self.text) if self.mark.line else ""


def class_report(marked: list[Submission]) -> str:
    tally = Counter(one.mark.verdict for one in marked)
    names = [one.name.rstrip(os.sep) for one in marked]  # a folder may have a row too
    folder = os.path.commonprefix([os.path.dirname(name) + os.sep for name in names])
    folder = folder[: folder.rfind(os.sep) + 1]
    marked = [one._replace(name=one.name.removeprefix(folder)) for one in marked]
    headings = ["File", "Verdict", "Fails at", "Why", "Loads saved", "Modelled"]
    body = f"""<section class="class-report">
<h1>{words.plural(len(marked), "submission")}: {tally["pass"]} pass, {tally["fail"]} fail,
{tally["unreadable"]} unreadable</h1>
<p>Each kernel was traced on the CPU and compared with NumPy. Loads of A and B are counted against a
naive kernel's. Times are modelled for an H100 at {words.compact(MODELLED_AT)}, not measured.</p>
<table><thead><tr>{"".join(f"<th>{heading}</th>" for heading in headings)}</tr></thead>
<tbody>{"".join(_row(n, one) for n, one in enumerate(marked))}</tbody></table></section>"""
    decks = {n: _deck(one).as_data() for n, one in enumerate(marked) if one.mark.scene}
    return offline_page("Submissions", "mountReport", decks, body)


def is_class_report(data: bytes) -> bool:
    return is_offline_page(data, "mountReport")


def _row(number: int, one: Submission) -> str:
    mark, why = one.mark, ""
    if mark.cause:
        heading = ", ".join(filter(None, [mark.kind, one.place]))
        why = f"<b>{escape(heading)}.</b> " * bool(heading) + escape(mark.cause)
        if mark.verdict == "fail" and mark.line:
            written = "".join(tidy(one.text).split("\n")[mark.line - 1 : mark.line])
            why += f"<code>{escape(written.strip()[:200])}</code>"
    watch = f'<button disabled data-deck="{number}">▶ {mark.shape}</button>'
    cells = [
        escape(one.name),
        f'<span class="{mark.verdict}">{_SIGNS[mark.verdict]} {mark.verdict}</span>',
        watch if mark.scene else str(mark.shape or ""),
        f"{why}<small>{escape(mark.note)}</small>",
        f"{mark.loads_saved:g}×" if mark.loads_saved else "",
        f"<i>{words.roughly(mark.modelled_ms)}</i>" if mark.modelled_ms else "",
    ]
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n"


def _deck(one: Submission) -> Deck:
    card = Card(f"Fails at {one.mark.shape}", note=words.binding(one.mark.origins))
    return Deck("report", [Slide(one.name[-60:], [Variant(one.mark.scene, card)])])
