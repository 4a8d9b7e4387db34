"""The Altair charts, as Vega-Lite JSON. Building one is slow, so each is cached by its data."""

import json
from functools import lru_cache
from typing import Any

import altair as alt

# Text takes the page's colour, and these hues read on both a light and a dark page.
INK, GREY = "currentColor", "#8793a0"
HUES = ["#2a86c2", "#d06c12", "#16996e", GREY]
FONT = 16
alt.data_transformers.consolidate_datasets = False

Series = tuple[tuple[str, float, float], ...]  # name, x and y


def _data(fields: str, rows: Any) -> alt.Chart:
    return alt.Chart(alt.InlineData([dict(zip(fields.split(), row, strict=True)) for row in rows]))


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
        "legend": {**text, "orient": "top", "labelLimit": 400, "symbolSize": 250},
        "text": {"fontSize": FONT, "color": INK},
    }
    spec = chart.to_dict(validate=False)
    return json.dumps(
        {
            **spec,
            "height": height,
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
    x = alt.X("x:O", title=x_title, axis=alt.Axis(labelAngle=0))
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
        mark = _data("x text", [wall]).encode(x=x)
        layers += [
            mark.mark_rule(color=GREY, strokeDash=[4, 4]),
            mark.mark_text(align="right", dx=-6, y=10).encode(text="text:N"),
        ]
    return _finish(alt.layer(*layers), 340)


@lru_cache(maxsize=64)
def slowdowns(rows: tuple[tuple[int, float], ...]) -> str:
    base = _data(
        "size ratio text", [(size, ratio, f"{ratio:.1f}×") for size, ratio in rows]
    ).encode(
        x=alt.X("size:O", title="M = N = K", axis=alt.Axis(labelAngle=0)),
        y=alt.Y(
            "ratio:Q",
            title="times slower when swapped",
            scale=alt.Scale(padding=20, domainMin=0),
            axis=alt.Axis(tickCount=5),
        ),
    )
    return _finish(base.mark_bar(color=HUES[1]) + base.mark_text(dy=-12).encode(text="text:N"), 340)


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
    base = _data("rung share figures idea", rows).encode(y=y)
    x = alt.X(
        "share:Q",
        title="% of cuBLAS's speed",
        scale=alt.Scale(domain=[0, most * 2.15], nice=False),
        axis=alt.Axis(values=[0, 25, 50, 75, 100], titleAnchor="start"),
    )
    colour = alt.condition(alt.datum.rung == "cuBLAS", alt.value(GREY), alt.value(HUES[0]))
    layers = [
        base.mark_bar(cornerRadiusEnd=3).encode(x=x, color=colour),
        base.mark_text(align="left", dx=6, fontWeight=700).encode(x=x, text="figures:N"),
        base.mark_text(align="left").encode(x=alt.X(datum=most * 1.32), text="idea:N"),
    ]
    return _finish(alt.layer(*layers), 40 * len(rows) + 60)


@lru_cache(maxsize=64)
def heat_map(
    cells: tuple[tuple[str, str, float | None, str, bool], ...],
    titles: tuple[str, str],
    order: tuple[tuple[str, ...], ...],
) -> str:
    """Cells of row, column, ms, text and whether it is the current choice."""
    known = [ms for _, _, ms, _, _ in cells if ms] or [1.0]
    base = _data("row column ms text current", cells).encode(
        x=alt.X(
            "column:N",
            title=titles[1],
            sort=list(order[1]),
            axis=alt.Axis(labelAngle=0, orient="top"),
        ),
        y=alt.Y("row:N", title=titles[0], sort=list(order[0])),
    )
    shade = alt.Scale(
        type="log",
        domain=[min(known), max(known) * 1.001],
        range=["#7cc0ea", "#f6f0e4"],
        interpolate="lab",
    )
    tiles = base.mark_rect(cursor="pointer", invalid=None).encode(
        color=alt.condition(
            "isValid(datum.ms)", alt.Color("ms:Q", scale=shade, legend=None), alt.value("#dde2e7")
        ),
        stroke=alt.condition("datum.current", alt.value(HUES[1]), alt.value("#ffffff")),
        strokeWidth=alt.condition("datum.current", alt.value(4), alt.value(1)),
        order="current:N",
    )
    text = base.mark_text(color="#14202b", cursor="pointer").encode(text="text:N")
    click = alt.selection_point("cell", fields=["row", "column"])
    return _finish(alt.layer(tiles.add_params(click), text), 42 * len(order[0]) + 70)


Points = tuple[tuple[str, float, float], ...]  # label, FLOP per byte and TFLOP/s


@lru_cache(maxsize=256)
def roofline(
    peak: float, bandwidth: float, modelled: Points, chosen: Points, measured: Points
) -> str:
    """`peak` in TFLOP/s and `bandwidth` in TB/s."""
    ridge, points = peak / bandwidth, [*modelled, *chosen, *measured]
    left, right = (
        min(ridge / 4, *(x / 2 for _, x, _ in points)),
        max(ridge * 6, 400, *(x * 1.5 for _, x, _ in points)),
    )
    low, high = left * bandwidth, peak * 2.6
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

    def labels(rows: Any, **style: Any) -> alt.Chart:
        return at(rows).mark_text(**style).encode(text="label:N")

    tips = [
        "label:N",
        alt.Tooltip("x:Q", title="FLOP/byte", format=".3g"),
        alt.Tooltip("y:Q", title="TFLOP/s", format=".3g"),
    ]
    named = [point for point in measured if point[0] in ("flat", "tiled", "pipelined")]
    layers = [
        at([("", left, low), ("", ridge, peak), ("", right, peak)]).mark_line(
            color=INK, strokeWidth=3
        ),
        at([("", ridge, low), ("", ridge, peak)]).mark_line(color=GREY, strokeDash=[5, 4]),
        labels([(f"ridge: {ridge:.3g}", ridge, low)], align="left", dx=6, dy=-12, fontWeight=700),
        labels([(f"peak {peak:,.4g} TFLOP/s", right, peak)], align="right", dy=-14),
        at(modelled)
        .mark_point(filled=True, size=90, color=HUES[0], opacity=1)
        .encode(tooltip=tips),
        labels(modelled[:1], align="left", dx=9, dy=13),
        labels(modelled[1:2], align="right", dx=-9, dy=-9),
        at(measured)
        .mark_point(shape="diamond", filled=True, size=170, color=HUES[2], opacity=1)
        .encode(tooltip=tips),
        labels(named[:1], align="left", dx=11),
        labels(named[1:], align="left", dx=9, dy=15),
        at(chosen)
        .mark_point(size=420, strokeWidth=4, color=HUES[1], opacity=1)
        .encode(tooltip=tips),
        labels(chosen, align="right", dx=-6, dy=-24, fontWeight=700),
    ]
    return _finish(alt.layer(*layers), 345)


@lru_cache(maxsize=32)
def as_svg(spec: str) -> str:
    """For lessons and handouts, which have no Vega in the browser."""
    import vl_convert

    drawn = {**json.loads(spec), "width": 1100, "height": 410, "autosize": {"type": "fit"}}
    return vl_convert.vegalite_to_svg(drawn, allowed_base_urls=[])
