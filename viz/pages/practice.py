"""The Roofline page's practice mode."""

import streamlit as st

from kernels.model.devices import short_name
from kernels.model.drill import figure, questions
from kernels.model.roofline import Roofline
from kernels.refusal import Refusal
from viz import widgets


def practise(model: Roofline) -> None:
    st.subheader("Practice", anchor="practice")
    if st.toggle("Ask me the drill's questions"):
        _drill(model)


@st.fragment
def _drill(model: Roofline) -> None:
    asked = questions(model)
    number = st.session_state.get("question", 0) % len(asked)
    question, device = asked[number], model.device
    widgets.note(
        f"{short_name(device)}: {figure(model.peak / 1e12)} TFLOP/s, "
        f"{figure(device.bandwidth / 1e12)} TB/s, "
        f"{device.shared_per_sm // 1024} KB of shared memory an SM. "
        f"M×N×K is {model.shape.pretty}, at "
        f"{model.element} bytes an element. No cache hits, stores of C ignored; GB is 10⁹ bytes."
    )
    with st.form(f"drill-{number}", width=720):
        typed = st.text_input(
            f"**{number + 1} of {len(asked)}. {question.text}** In {question.unit}.", max_chars=40
        )
        with st.container(horizontal=True):
            check = st.form_submit_button("Check", type="primary")
            reveal = st.form_submit_button("Show the working")
            for label, way in (("Back", -1), ("Next question", 1)):
                st.form_submit_button(
                    label, on_click=st.session_state.update, args=({"question": number + way},)
                )
        if check:
            try:
                reveal = question.accepts(typed)
                (st.success if reveal else st.error)(
                    "Right." if reveal else f"Not yet. Is your answer in {question.unit}?"
                )
            except Refusal as refusal:
                st.error(widgets.escaped(str(refusal)))
        if reveal:
            st.markdown(
                widgets.escaped(f"{question.working} = {figure(question.answer)} {question.unit}")
            )
