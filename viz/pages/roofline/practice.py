"""The practice questions at the foot of the Roofline page, such as a tile's arithmetic intensity.

practice.js, a Streamlit component, draws the questions and keeps what the student types. When the
student submits an answer, Streamlit reruns `_draw_questions`, which grades the answer and sends the
feedback to the component.
"""

from pathlib import Path
from typing import Any

import streamlit as st

from ....kernels.model.drill import Question, givens, questions
from ....kernels.model.roofline import Roofline
from ....kernels.refusal import Refusal

MAX_ANSWER_LENGTH = 100


def draw_practice(model: Roofline) -> None:
    """Draws the Practice section, with questions about the model's device and shape."""
    st.subheader("Practice", anchor="practice")
    _draw_questions(model)


@st.fragment  # an answer reruns only this function, and not the whole page
def _draw_questions(model: Roofline) -> None:
    """Sends the component its questions, and the feedback on the student's latest answer."""
    all_questions = questions(model)
    # Streamlit stores what the component sends in the session state, under the component's key.
    latest_attempt = st.session_state.get("practice", {}).get("attempt")
    data = {
        "givens": givens(model),  # a paragraph with the GPU's figures and the shape
        "questions": [
            # "working" is the worked solution, which the student can reveal.
            {"text": question.text, "unit": question.unit, "working": question.solution}
            for question in all_questions
        ],
        "mark": _grade(all_questions, latest_attempt),
    }
    draw_component = _register_component()
    # Streamlit tracks a value from the component only if the value has a callback.
    draw_component(key="practice", data=data, on_attempt_change=lambda: None)


def _grade(all_questions: list[Question], attempt: Any) -> dict[str, Any] | None:
    """Returns the attempt with whether it is right, and with feedback under the key "words".

    The browser sends an attempt as {"number": the question's index, "typed": the answer}. The
    result is None if there is no attempt yet, or if it does not have that form.
    """
    match attempt:
        case {"number": int(number), "typed": str(typed)} if 0 <= number < len(all_questions):
            is_right, feedback = _check_answer(all_questions[number], typed[:MAX_ANSWER_LENGTH])
            return {"number": number, "typed": typed, "right": is_right, "words": feedback}
    return None


def _check_answer(question: Question, answer: str) -> tuple[bool, str]:
    """Returns whether the answer is right, and what to tell the student."""
    try:
        if question.accepts(answer):
            return True, "Right."
        if question.accepts_in_some_unit(answer):  # right but for its unit, such as MB for GB
            return False, f"Not yet. Is your answer in {question.unit}?"
    except Refusal as refusal:  # the answer is not a number
        return False, str(refusal)
    return False, "Not yet."


@st.cache_resource(show_spinner=False)
def _register_component() -> Any:
    """Registers practice.js with Streamlit, and returns the function that draws it."""
    js = (Path(__file__).parent / "practice.js").read_text(encoding="utf-8")
    return st.components.v2.component("tilescope_practice", js=js, isolate_styles=False)
