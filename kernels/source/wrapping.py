"""Takes code out of the Markdown or the notebook commands that it was copied with."""

import re

from tilescope.kernels.refusal import Refusal
from tilescope.kernels.source.find import MAX_CHARACTERS, parse, tidy

KERNEL_WORDS = re.compile(r"__global__|cuda\.jit|cuda\.grid|threadIdx|blockIdx")
_STARTS_CODE = re.compile(
    r"^[ \t]*(def \w+\(|@[\w.]*jit\b|#[ \t]*include\b|__global__ +void\b|template *<)", re.M
)
_LINE_OF_C = re.compile(r"^[ \t]*#(include|define)\b|[;{][ \t]*(//.*)?$", re.M)
_COLAB_COMMAND = re.compile(r"^(%%\w|%(re)?load_ext |! ?(nvcc|nvidia-smi|pip|\./)).*", re.M)


def without_markdown(text: str) -> str:
    """Of a Markdown text, only its fenced code. Every line keeps its number.

    A source file that has a fence in a comment or a docstring is left as it is.
    """
    if len(text) > MAX_CHARACTERS or not ("```" in text or "~~~" in text):
        return text
    from markdown_it import MarkdownIt  # slow to import, and few texts need it

    prose = text.split("\n")
    blocks: dict[int, str] = {}  # by the index of their first line
    for token in MarkdownIt().disable(["inline", "html_block"]).parse(text):
        if token.type == "fence" and token.map:
            opening, end = token.map
            blocks[opening + 1] = token.content
            prose[opening:end] = [""] * (end - opening)
    kernels = [block for block in blocks.values() if KERNEL_WORDS.search(block)]
    if not kernels or _STARTS_CODE.search("\n".join(prose)):
        return text
    # Other blocks hold the command that compiles it, or what it printed.
    is_code = is_python if any(map(is_python, kernels)) else _LINE_OF_C.search
    lines = [""] * len(prose)
    for first, block in blocks.items():
        if block in kernels or is_code(block):
            own = block.removesuffix("\n").split("\n")
            lines[first : first + len(own)] = own
    return "\n".join(lines)


def without_colab_commands(code: str) -> str:
    """CUDA C with `%%writefile`, `%%cuda`, `!nvcc` and the like as empty lines."""
    return _COLAB_COMMAND.sub("", code)


def is_python(code: str) -> bool:
    try:
        return bool(parse(tidy(code)).body)
    except Refusal:
        return False
