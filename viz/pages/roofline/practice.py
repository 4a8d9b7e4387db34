"""The Roofline page's practice mode. The browser keeps what was typed, and this marks it."""

from pathlib import Path
from typing import Any

import streamlit as st

from tilescope.kernels.model.drill import Question, givens, questions
from tilescope.kernels.model.roofline import Roofline
from tilescope.kernels.refusal import Refusal


def practise(model: Roofline) -> None:
    st.subheader("Practice", anchor="practice")
    _drill(model)


@st.fragment
def _drill(model: Roofline) -> None:
    asked = questions(model)
    data = {
        "givens": givens(model),
        "questions": [{"text": q.text, "unit": q.unit, "working": q.solution} for q in asked],
        "mark": _mark(asked, st.session_state.get("practice", {}).get("attempt")),
    }
    _component()(key="practice", data=data, on_attempt_change=lambda: None)


def _mark(asked: list[Question], attempt: Any) -> dict[str, Any] | None:
    match attempt:
        case {"number": int(number), "typed": str(typed)} if 0 <= number < len(asked):
            question = asked[number]
        case _:
            return None
    try:
        right = question.accepts(typed[:100])
        hint = f" Is your answer in {question.unit}?" * question.accepts_in_some_unit(typed[:100])
        words = "Right." if right else f"Not yet.{hint}"
    except Refusal as refusal:
        right, words = False, str(refusal)
    return {"number": number, "typed": typed, "right": right, "words": words}


@st.cache_resource(show_spinner=False)
def _component() -> Any:
    js = (Path(__file__).parent / "practice.js").read_text(encoding="utf-8")
    return st.components.v2.component("tilescope_practice", js=js, isolate_styles=False)
