"""The colours, axes and styling that all the Altair charts share.

Every chart defines the Vega parameter `chart_width`, its width in pixels with the axes. Expressions
that test it let one chart suit both a phone and a slide.
"""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import altair as alt

# Text takes the page's colour. The other colours read on both a light and a dark page.
TEXT_COLOUR = "currentColor"
BLUE, ORANGE, GREEN, GREY = "#2a86c2", "#d06c12", "#16996e", "#8793a0"
SERIES_COLOURS = [BLUE, ORANGE, GREEN, GREY]
FONT_SIZE = 16

alt.data_transformers.consolidate_datasets = False  # keeps each layer's data in the layer


def chart_of(fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> alt.Chart:
    """Starts a chart of the rows, each of which has a value for each field."""
    return alt.Chart(alt.InlineData([dict(zip(fields, row, strict=True)) for row in rows]))


def by_width(pixels: float, *, narrow: Any, wide: Any) -> alt.ExprRef:
    """Returns an expression that is `narrow` in a chart narrower than `pixels`, else `wide`."""
    return alt.ExprRef(f"chart_width < {pixels} ? {json.dumps(narrow)} : {json.dumps(wide)}")


def log_encoding(
    field: str, title: str, ticks: list[float], domain: list[float] | None = None
) -> dict[str, Any]:
    """Returns the arguments of `alt.X` or `alt.Y` for a logarithmic axis."""
    if domain is None:
        scale = alt.Scale(type="log", nice=False, padding=16)
    else:
        scale = alt.Scale(type="log", domain=domain, nice=False, padding=0)
    return {
        "field": field,
        "type": "quantitative",
        "title": title,
        "scale": scale,
        "axis": alt.Axis(format="~g", values=ticks),
    }


def powers_of_ten(values: Iterable[float]) -> list[float]:
    """Returns the powers of ten from half the smallest value to twice the largest."""
    values = list(values) or [1]
    powers = (10.0**exponent for exponent in range(-6, 10))
    return [power for power in powers if min(values) / 2 <= power <= max(values) * 2]


def styled_json(chart: Any, height: int) -> str:
    """Returns the chart as Vega-Lite JSON, with the app's style and the parameter `chart_width`."""
    text_style = {
        "labelFontSize": FONT_SIZE,
        "titleFontSize": FONT_SIZE,
        "labelColor": TEXT_COLOUR,
        "titleColor": TEXT_COLOUR,
    }
    config = {
        "background": "transparent",
        "view": {"stroke": None},
        "axis": {
            **text_style,
            "gridColor": GREY,
            "gridOpacity": 0.2,
            "domainColor": GREY,
            "titleFontWeight": 400,
        },
        "legend": {
            **text_style,
            "orient": "top",
            "labelLimit": 400,
            "symbolSize": 250,
            "direction": "horizontal",
            "columns": {"expr": "chart_width < 620 ? 1 : 0"},  # 0 puts all the entries in one row
        },
        "text": {"fontSize": FONT_SIZE, "color": TEXT_COLOUR},
    }
    spec = chart.to_dict(validate=False)
    # Vega's own `width` is what is left after the axes. An axis whose style depended on that
    # would change its own input, so the styles use the container's width.
    chart_width = {"name": "chart_width", "expr": "containerSize()[0] || width"}
    return json.dumps(
        {
            **spec,
            "height": height,
            "padding": {"left": 5, "right": 2, "top": 4, "bottom": 2},
            "params": [chart_width, *spec.get("params", [])],
            "config": config,
            "usermeta": {"embedOptions": {"actions": False}},  # hides Vega's export menu
        }
    )
