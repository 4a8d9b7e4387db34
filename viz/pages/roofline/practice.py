"""The practice questions at the foot of the Roofline page.

practice.js draws the questions and keeps what the student typed. This module marks an answer.
"""

from pathlib import Path
from typing import Any

import streamlit as st

from ....kernels.model.drill import Question, givens, questions
from ....kernels.model.roofline import Roofline
from ....kernels.refusal import Refusal

MAX_ANSWER_LENGTH = 100


def practise(model: Roofline) -> None:
    """Draws the Practice section, with questions about the model's device and shape."""
    st.subheader("Practice", anchor="practice")
    _draw_questions(model)


@st.fragment  # an answer reruns only this function, and not the whole page
def _draw_questions(model: Roofline) -> None:
    asked = questions(model)
    # practice.js sends {"number": the question's index, "typed": the answer} as "attempt".
    attempt = st.session_state.get("practice", {}).get("attempt")
    # practice.js describes this data as `Drill`.
    data = {
        "givens": givens(model),
        "questions": [
            {"text": question.text, "unit": question.unit, "working": question.solution}
            for question in asked
        ],
        "mark": _mark(asked, attempt),
    }
    _component()(key="practice", data=data, on_attempt_change=lambda: None)


def _mark(asked: list[Question], attempt: Any) -> dict[str, Any] | None:
    """Grades the answer that the browser sent. Returns None for none, or for a malformed one."""
    match attempt:
        case {"number": int(number), "typed": str(typed)} if 0 <= number < len(asked):
            is_right, feedback = _judge(asked[number], typed[:MAX_ANSWER_LENGTH])
            return {"number": number, "typed": typed, "right": is_right, "words": feedback}
    return None


def _judge(question: Question, answer: str) -> tuple[bool, str]:
    """Returns whether the answer is right, and what to tell the student."""
    try:
        if question.accepts(answer):
            return True, "Right."
        if question.accepts_in_some_unit(answer):
            return False, f"Not yet. Is your answer in {question.unit}?"
    except Refusal as refusal:
        return False, str(refusal)
    return False, "Not yet."


@st.cache_resource(show_spinner=False)
def _component() -> Any:
    """Registers practice.js with Streamlit, and returns the function that draws it."""
    js = (Path(__file__).parent / "practice.js").read_text(encoding="utf-8")
    return st.components.v2.component("tilescope_practice", js=js, isolate_styles=False)
