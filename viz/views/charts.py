"""The Altair charts, as Vega-Lite JSON. Building one is slow, so each is cached by its data."""

import itertools
import json
import math
import textwrap
from functools import lru_cache
from typing import Any

import altair as alt

from tilescope.viz.views import chart_labels as labels
from tilescope.viz.views.chart_labels import Label
from tilescope.viz.wording import words

# Text takes the page's colour, and these hues read on both a light and a dark page.
INK, GREY = "currentColor", "#8793a0"
HUES = ["#2a86c2", "#d06c12", "#16996e", GREY]
FONT, PHONE_WIDTH = 16, 358
# Of the roofline without its axes, in pixels: from a phone to a slide.
PLOT_WIDTHS, PLOT_HEIGHT, SLIDE_PLOT_HEIGHT = (270, 340, 460, 700, 1100), 268, 358
alt.data_transformers.consolidate_datasets = False

Series = tuple[tuple[str, float, float], ...]  # name, x and y


def _data(fields: str, rows: Any) -> alt.Chart:
    return alt.Chart(alt.InlineData([dict(zip(fields.split(), row, strict=True)) for row in rows]))


def _by_room(pixels: float, narrow: Any, wide: Any) -> alt.ExprRef:
    return alt.ExprRef(f"room < {pixels} ? {json.dumps(narrow)} : {json.dumps(wide)}")


def _sizes_axis(count: int) -> alt.Axis:
    """Upright labels, or turned where they would touch."""
    return _turning(80 + 44 * count, "right")


def _turning(pixels: int, align: str, **axis: Any) -> alt.Axis:
    return alt.Axis(
        labelAngle=_by_room(pixels, 270, 0),
        labelAlign=_by_room(pixels, align, "center"),
        labelBaseline=_by_room(pixels, "middle", "top" if align == "right" else "bottom"),
        **axis,
    )


def _finish(chart: Any, height: int) -> str:
    text = {"labelFontSize": FONT, "titleFontSize": FONT, "labelColor": INK, "titleColor": INK}
    config = {
        "background": "transparent",
        "view": {"stroke": None},
        "axis": {
            **text,
            "gridColor": GREY,
            "gridOpacity": 0.2,
            "domainColor": GREY,
            "titleFontWeight": 400,
        },
        "legend": {
            **text,
            "orient": "top",
            "labelLimit": 400,
            "symbolSize": 250,
            "direction": "horizontal",
            "columns": {"expr": "room < 620 ? 1 : 0"},
        },
        "text": {"fontSize": FONT, "color": INK},
    }
    spec = chart.to_dict(validate=False)
    return json.dumps(
        {
            **spec,
            "height": height,
            "padding": {"left": 5, "right": 2, "top": 4, "bottom": 2},
            # The whole chart's width. Vega's `width` leaves out the axes, and so depends on them.
            "params": [
                {"name": "room", "expr": "containerSize()[0] || width"},
                *spec.get("params", []),
            ],
            "config": config,
            "usermeta": {"embedOptions": {"actions": False}},
        }
    )


def _log(field: str, title: str, domain: Any = alt.Undefined, **axis: Any) -> dict[str, Any]:
    scale = alt.Scale(
        type="log", domain=domain, nice=False, padding=0 if domain is not alt.Undefined else 16
    )
    return {
        "field": field,
        "type": "quantitative",
        "title": title,
        "scale": scale,
        "axis": alt.Axis(format="~g", **axis),
    }


def _decades(values: Any) -> list[float]:
    values = list(values) or [1]
    return [10.0**n for n in range(-6, 10) if min(values) / 2 <= 10.0**n <= max(values) * 2]


@lru_cache(maxsize=64)
def time_lines(series: Series, x_title: str, wall: tuple[int, str] | None = None) -> str:
    """Times over sizes. Only the points are figures, so the sizes are a scale of their own."""
    names = list(dict.fromkeys(name for name, _, _ in series))
    legend: dict[str, Any] = {"field": "name", "type": "nominal", "title": None}
    x = alt.X("x:O", title=x_title, axis=_sizes_axis(len({x for _, x, _ in series})))
    base = _data("name x ms", series).encode(
        x=x,
        y=alt.Y(**_log("ms", "time (ms, log scale)", values=_decades(ms for _, _, ms in series))),
        color=alt.Color(**legend, scale=alt.Scale(domain=names, range=HUES)),
    )
    layers = [
        base.mark_line(strokeWidth=2),
        base.mark_point(filled=True, size=110, opacity=1).encode(
            shape=alt.Shape(**legend, scale=alt.Scale(domain=names)),
            tooltip=["name:N", "x:O", "ms:Q"],
        ),
    ]
    if wall:
        mark = _data("x text", [(wall[0], textwrap.wrap(wall[1], 23))]).encode(x=x)
        layers += [
            mark.mark_rule(color=GREY, strokeDash=[4, 4]),
            mark.mark_text(align="right", dx=-6, y=10).encode(text="text:N"),
        ]
    return _finish(alt.layer(*layers), 340)


@lru_cache(maxsize=64)
def slowdowns(rows: tuple[tuple[int, float], ...]) -> str:
    sign = _by_room(80 + 46 * len(rows), "", "×")
    base = _data("size ratio", rows).encode(
        x=alt.X("size:O", title="M = N = K", axis=_sizes_axis(len(rows))),
        y=alt.Y(
            "ratio:Q",
            title="times slower when swapped",
            scale=alt.Scale(padding=20, domainMin=0),
            axis=alt.Axis(tickCount=5),
        ),
    )
    figures = base.mark_text(
        dy=-12, text=alt.ExprRef(f"format(datum.ratio, '.1f') + ({sign.expr})")
    )
    return _finish(base.mark_bar(color=HUES[1]) + figures, 340)


@lru_cache(maxsize=64)
def ladder_bars(rows: tuple[tuple[str, float, str, str], ...]) -> str:
    """Rows of rung, percent of cuBLAS, figures and what the rung fixed. The last is cuBLAS."""
    y = alt.Y(
        "rung:N",
        title=None,
        sort=[row[0] for row in rows],
        axis=alt.Axis(labelFontWeight=700, labelLimit=200, ticks=False, labelPadding=8),
    )
    most = max([100, *(row[1] for row in rows)])
    base = _data("rung share figures idea", rows).encode(y=y, tooltip="idea:N")
    # The figures and the ideas get the pixels that they need. On a phone, an idea is a tooltip.
    ideas_at = "(room < 760 ? width : width - 385)"
    x = alt.X(
        "share:Q",
        title="% of cuBLAS's speed",
        scale=alt.Scale(domain=[0, most], range=[0, alt.ExprRef(f"{ideas_at} - 135")], nice=False),
        axis=alt.Axis(values=[0, 50, 100], titleAnchor="start"),
    )
    colour = alt.condition(alt.datum.rung == "cuBLAS", alt.value(GREY), alt.value(HUES[0]))
    layers = [
        base.mark_bar(cornerRadiusEnd=3).encode(x=x, color=colour),
        base.mark_text(align="left", dx=6, fontWeight=700).encode(x=x, text="figures:N"),
        base.mark_text(
            align="left", x=alt.ExprRef(ideas_at), text=alt.ExprRef("room < 760 ? '' : datum.idea")
        ),
    ]
    return _finish(alt.layer(*layers), 40 * len(rows) + 60)


@lru_cache(maxsize=64)
def l1_passes(rows: tuple[tuple[str, str, tuple[tuple[str, int], ...]], ...]) -> str:
    """Rows of a name, a remark, and each pass: the matrix that it reads and the lanes it serves."""
    boxes = [
        (name, n + 0.06, n + 0.94, n + 0.5, matrix, lanes)
        for name, _, passes in rows
        for n, (matrix, lanes) in enumerate(passes)
    ]
    most = max(len(passes) for _, _, passes in rows)
    y = alt.Y(
        "name:N",
        sort=[row[0] for row in rows],
        axis=None,
        scale=alt.Scale(paddingInner=0.6, paddingOuter=0.45),
    )
    title = "passes through L1, for one warp and one k"
    x = alt.X(
        "start:Q",
        title=title,
        scale=alt.Scale(domain=[0, most], nice=False),
        axis=alt.Axis(tickMinStep=1, tickCount=6, grid=False),
    )
    base = _data("name start end middle matrix lanes", boxes).encode(y=y)
    names = {"A": "reads A", "B": "reads B"}
    colour = alt.Color(
        "matrix:N",
        title=None,
        scale=alt.Scale(domain=list(names), range=HUES),
        legend=alt.Legend(columns=2, labelExpr="'reads ' + datum.label"),
    )
    lanes = alt.ExprRef(f"width < {22 * most} ? '' : datum.lanes")
    heads = _data("name remark", [row[:2] for row in rows]).encode(
        y=alt.Y("name:N", sort=[row[0] for row in rows], bandPosition=0)
    )
    heading = alt.ExprRef(
        "room < 700 ? [datum.name, datum.remark] : datum.name + ' ' + datum.remark"
    )
    layers = [
        base.mark_rect(cornerRadius=3).encode(x=x, x2="end:Q", color=colour),
        base.mark_text(color="white", fontWeight=700, text=lanes).encode(x="middle:Q"),
        heads.mark_text(
            align="left", baseline="bottom", x=0, dy=_by_room(700, -24, -6), text=heading
        ),
    ]
    return _finish(alt.layer(*layers), 340)


Points = tuple[tuple[str, float, float], ...]  # label, FLOP per byte and TFLOP/s


@lru_cache(maxsize=256)
def roofline(
    peak: float,
    bandwidth: float,
    modelled: Points,
    chosen: Points,
    measured: Points,
    named: tuple[str, ...],
) -> str:
    """`peak` in TFLOP/s and `bandwidth` in TB/s. `named` are the measured points to label."""
    ridge, points = peak / bandwidth, [*modelled, *chosen, *measured]
    left, right = (
        min(ridge / 4, *(x / 2 for _, x, _ in points)),
        max(ridge * 6, 400, *(x * 5 for _, x, _ in points)),
    )
    low = min([left * bandwidth, *(y / 2 for _, _, y in measured)])
    high = max([peak, *(y for _, _, y in measured)])
    high *= (high / low) ** 0.2  # room for two lines of labels, however many decades there are
    x = alt.X(
        **_log(
            "x",
            "arithmetic intensity (FLOP/byte)",
            [left, right],
            values=_decades([left * 2, right / 2]),
        )
    )
    y = alt.Y(**_log("y", "TFLOP/s", [low, high], values=_decades([low * 2, high / 2])))

    def at(rows: Any) -> alt.Chart:
        return _data("label x y", rows).encode(x=x, y=y)

    def spot(x: float, y: float) -> labels.Spot:
        return math.log(x / left, right / left), math.log(high / y, high / low)

    roof = [(left, left * bandwidth), (ridge, peak), (right, peak)]
    wanted = [
        Label(f"peak {words.three_digits(peak)} TFLOP/s", spot(right, peak), labels.ABOVE_LEFT, 18),
        Label(
            f"ridge: {words.three_digits(ridge)}", spot(ridge, low), labels.ABOVE_RIGHT, bold=True
        ),
        *(Label(name, spot(x, y), labels.ABOVE_LEFT, 17, bold=True) for name, x, y in chosen),
    ]
    wanted += [Label(name, spot(x, y), labels.RIGHT) for name, x, y in measured if name in named]
    wanted += [
        Label(name, spot(x, y), labels.BELOW_RIGHT)
        for name, x, y in modelled[:2]
        if (name, x, y) not in chosen
    ]
    marks = [(spot(x, y), 6) for _, x, y in points] + [(spot(x, y), 12) for _, x, y in chosen]
    for start, end in [*itertools.pairwise(roof), ((ridge, low), (ridge, peak))]:
        marks += labels.line(spot(*start), spot(*end))
    tips = [
        "label:N",
        alt.Tooltip("x:Q", title="FLOP/byte", format=".3g"),
        alt.Tooltip("y:Q", title="TFLOP/s", format=".3g"),
    ]
    layers = [
        at([("", *corner) for corner in roof]).mark_line(color=INK, strokeWidth=3),
        at([("", ridge, low), ("", ridge, peak)]).mark_line(color=GREY, strokeDash=[5, 4]),
        at(modelled)
        .mark_point(filled=True, size=90, color=HUES[0], opacity=1)
        .encode(tooltip=tips),
        at(measured)
        .mark_point(shape="diamond", filled=True, size=170, color=HUES[2], opacity=1)
        .encode(tooltip=tips),
        at(chosen)
        .mark_point(size=420, strokeWidth=4, color=HUES[1], opacity=1)
        .encode(tooltip=tips),
        _placed(wanted, marks),
    ]
    return _finish(alt.layer(*layers), 320)


def _placed(wanted: list[Label], marks: list[tuple[labels.Spot, int]]) -> alt.Chart:
    """Only the browser knows the plot's width, so it gets an arrangement for each range of them."""
    rows = []
    for least, most in itertools.pairwise(PLOT_WIDTHS):
        sizes = [(least, PLOT_HEIGHT), (most, PLOT_HEIGHT), (most, SLIDE_PLOT_HEIGHT)]
        shown = least * (least > PLOT_WIDTHS[0]), most if most < PLOT_WIDTHS[-1] else 1e6
        rows += [
            (label.text, *label.spot, dx, dy, 700 if label.bold else 400, *shown)
            for label, dx, dy in labels.place(wanted, marks, sizes[: 2 + (most > 1000)])
        ]
    return _data("text across down dx dy weight least most", rows).mark_text(
        text=alt.ExprRef("datum.least <= width && width < datum.most ? datum.text : ''"),
        x=alt.ExprRef("clamp(datum.across * width + datum.dx, 0, width)"),
        y=alt.ExprRef("datum.down * height + datum.dy"),
        fontWeight=alt.ExprRef("datum.weight"),
    )


@lru_cache(maxsize=32)
def as_svg(spec: str) -> str:
    """For lessons and handouts, which have no Vega: a slide's drawing, then a phone's."""
    import vl_convert

    chart = {**json.loads(spec), "autosize": {"type": "fit"}}
    room = {"name": "room", "value": PHONE_WIDTH}
    slide = chart | {"width": 1100, "height": 410}
    phone = chart | {"width": PHONE_WIDTH, "params": [room, *chart["params"][1:]]}
    return "".join(vl_convert.vegalite_to_svg(one, allowed_base_urls=[]) for one in (slide, phone))
