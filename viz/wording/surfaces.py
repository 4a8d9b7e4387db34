"""Words a message for the web page or for a notebook, where options are not command-line flags.

A message is text with typed parts, such as "the option that sets the block to 16x16". The command
line writes that part as `--block 16x16`, the page as `Block 16x16`, and a notebook as
`block="16x16"`. `worded` replaces each part by the phrase that a function here returns for it. On
the page, "Change › X" is the field X in the Change menu.
"""

from ...kernels.message import (
    BlockOption,
    HowToNameKernel,
    HowToSetOperand,
    HowToSetValues,
    Part,
    SharedBytesOption,
    command_phrase,
    worded,
)


def on_the_page(message: str) -> str:
    """Words a message for the Your kernel page, whose options are fields."""
    return worded(message, _page_phrase)


def in_a_notebook(message: str) -> str:
    """Words a message for `tilescope.trace` and `tilescope.explain`, whose options are keywords."""
    return worded(message, _notebook_phrase)


def _page_phrase(part: Part) -> str:
    match part:
        case BlockOption(block):
            return f"Block {block}"
        case SharedBytesOption():
            return "Change › Dynamic shared bytes"
        case HowToSetValues(names):
            return f"under Change › Set values: {_placeholders(names)}"
        case HowToSetOperand(name, operand):  # which matrix a parameter is, as in w=B.T
            return f"under Change › Set values: {name}={operand}"
        case HowToNameKernel(kernel):
            return f"under Change › Function, such as {kernel}"
    return command_phrase(part)


def _notebook_phrase(part: Part) -> str:
    match part:
        case BlockOption(block):
            return f'block="{block}"'
        case SharedBytesOption():
            return "shared_bytes="
        case HowToSetValues(names):
            return f"with {_placeholders(names)}"
        case HowToSetOperand(name, operand):
            return f'with {name}="{operand}"'
        case HowToNameKernel(kernel):
            return f'as in function="{kernel}"'
    return command_phrase(part)


def _placeholders(names: tuple[str, ...]) -> str:
    return ", ".join(f"{name}=VALUE" for name in names)
