"""What `trace` and `explain` give back: the JSON's fields, and a picture for a notebook."""

import html
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from tilescope.kernels.choices.choice import Choice
from tilescope.kernels.gpu.live import Gpu
from tilescope.kernels.gpu.recording import shipped
from tilescope.kernels.pasted.sandbox import in_sandbox
from tilescope.kernels.refusal import Refusal
from tilescope.kernels.trace.report import Report, report_built_in
from tilescope.viz.cli import explain, trace
from tilescope.viz.cli.rows import Row, open_source
from tilescope.viz.notebook import arguments, live, pictures
from tilescope.viz.player.bundle import handout
from tilescope.viz.player.deck import Deck, Slide
from tilescope.viz.views.timings import Recorded


class Refused(ValueError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [f"Tilescope: {self}"]


@contextmanager
def _in_keywords() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refused(_reworded(str(refusal))) from None


def _reworded(message: str) -> str:
    """The tracer's messages name the command line's flags."""
    for flag, keyword in (
        (r"=VALUE --set", "=VALUE, --set"),
        (r"--set (\w+)=([ABC][.T]*)\.", r'\1="\2".'),
        (r"--set ", ""),
        (r"--shared-bytes", "shared_bytes="),
        (r"--block (\d+(x\d+)*)", r'block="\1"'),
        (r"--block", "block="),
        (r"FILE\.py:([\w.]*\w)", r'function="\1"'),
    ):
        message = re.sub(flag, keyword, message)
    return message


def _framed(slide: Slide) -> str:
    """In a frame of its own, a player keeps its styles and its keys from the notebook."""
    page = html.escape(handout(Deck("notebook", [slide]), slide.title))
    return (
        f'<iframe srcdoc="{page}" title="Tilescope: {html.escape(slide.title)}" allowfullscreen '
        'sandbox="allow-scripts allow-downloads" style="width:100%;height:540px;border:0"></iframe>'
    )


class _Shown:
    _slide: Callable[[], Slide]  # made only when it is looked at

    def _repr_html_(self) -> str:
        try:
            return _framed(self._slide())
        except Refusal as refusal:
            return f"<pre>{html.escape(f'{self!r} No picture: {refusal}')}</pre>"


class Traced(_Shown):
    def __init__(self, title: str, report: Report, slide: Callable[[], Slide]) -> None:
        fields = trace.as_json(report, None)
        self.correct: bool | None = fields["correct"]
        self.findings: list[dict[str, Any]] = [
            finding | {"message": _reworded(finding["message"])} for finding in fields["findings"]
        ]
        self.counts: dict[str, int] = fields["counts"]
        self._title, self._slide = title, cache(slide)

    def __repr__(self) -> str:
        said = [
            f"{f['kind']}, line {f['line']}: {f['message']}"
            for f in self.findings
            if not f["folded"]
        ]
        numbers = {True: "match NumPy", False: "are wrong", None: "were not checked"}[self.correct]
        return "\n".join([f"{self._title}: the numbers {numbers}.", *said])


class Explained(_Shown, list[Row]):
    def __getattr__(self, name: str) -> Any:
        if not self or name not in self[0]:
            raise AttributeError(name)
        return self[0][name]


def traced(kernel: Any, shape: Any, *launch: Any) -> Traced:
    with _in_keywords():
        what = arguments.subject(
            "" if kernel is None else kernel, arguments.shape_of(shape), *launch
        )
        assert what
        if isinstance(what, Choice):
            report = report_built_in(what)
        else:
            report = in_sandbox("tilescope.kernels.pasted.verdicts:report", what)
    title = f"{report.kernel or 'The kernel'} at {what.shape}"
    helpers = live.text_of(kernel, launch[-1]).helpers if live.function_in(kernel) else {}
    result = Traced(
        title, report, lambda: pictures.of_trace(title, what, report, Recorded(shipped()))
    )
    for finding in result.findings:
        if finding["line"] in helpers:
            name, finding["line"] = helpers[finding["line"]]
            finding["message"] = f"In {name}: {finding['message']}"
    return result


def explained(kernel: Any, shape: Any, *launch: Any) -> Explained:
    with _in_keywords():
        what = arguments.subject(kernel, sides := arguments.shape_of(shape), *launch)
        source = open_source(None, quietly=True)
        try:
            found = explain.explained(what, sides, source)
        finally:
            if isinstance(source, Gpu):
                source.child.stop()  # it would hold GPU memory for as long as the notebook runs
    result = Explained(explain.as_json(found))
    result._slide = lambda: pictures.of_times(found, source)
    return result
