import pickle

import pytest

from tilescope.kernels.message import (
    BlockOption,
    HowToNameKernel,
    HowToSetOperand,
    HowToSetValues,
    Message,
    sentences,
)
from tilescope.kernels.refusal import Refusal
from tilescope.viz.wording.surfaces import in_a_notebook, on_the_page


@pytest.mark.parametrize(
    "part, command, page, notebook",
    [
        (BlockOption("8x8"), "--block 8x8", "Block 8x8", 'block="8x8"'),
        (
            HowToSetValues(("p", "q")),
            "with --set p=VALUE --set q=VALUE",
            "under Change › Set values: p=VALUE, q=VALUE",
            "with p=VALUE, q=VALUE",
        ),
        (
            HowToSetOperand("w", "B.T"),
            "with --set w=B.T",
            "under Change › Set values: w=B.T",
            'with w="B.T"',
        ),
        (
            HowToNameKernel("mm"),
            "as in FILE.py:mm",
            "under Change › Function, such as mm",
            'as in function="mm"',
        ),
    ],
)
def test_each_surface_words_an_option_its_own_way(part, command, page, notebook):
    message = Message(part)
    assert (message, on_the_page(message), in_a_notebook(message)) == (command, page, notebook)


def test_a_users_own_words_are_never_reworded():
    message = sentences("`--block` is not defined.", Message("Try ", BlockOption("4x4"), "."))
    assert on_the_page(message) == "`--block` is not defined. Try Block 4x4."


def test_a_refusal_keeps_its_parts_on_the_way_out_of_the_sandbox():
    refusal = pickle.loads(pickle.dumps(Refusal(Message("Try ", BlockOption("4x4"), "."), 3)))
    assert in_a_notebook(refusal.message) == 'Line 3: Try block="4x4".'
