"""Takes code out of the Markdown or the notebook commands that it was copied with."""

import re

from ..refusal import Refusal
from .parsing import MAX_CHARACTERS, parse, tidy

# A text that has one of these probably has a kernel, in either language.
KERNEL_WORDS = re.compile(r"__global__|cuda\.jit|cuda\.grid|threadIdx|blockIdx")
# A line like this outside every fence shows that the text is a source file, and not Markdown.
_STARTS_CODE = re.compile(
    r"^[ \t]*(def \w+\(|@[\w.]*jit\b|#[ \t]*include\b|__global__ +void\b|template *<)", re.M
)
# A line that looks like CUDA C: a directive, or one that ends with `;` or `{`.
_LINE_OF_C = re.compile(r"^[ \t]*#(include|define)\b|[;{][ \t]*(//.*)?$", re.M)
_COLAB_COMMAND = re.compile(r"^(%%\w|%(re)?load_ext |! ?(nvcc|nvidia-smi|pip|\./)).*", re.M)


def without_markdown(text: str) -> str:
    """Blanks all of a Markdown text but its fenced code, so that every line keeps its number.

    A source file that has a fence in a comment or a docstring is left as it is.
    """
    if len(text) > MAX_CHARACTERS or not ("```" in text or "~~~" in text):
        return text
    blocks, prose = _split_fenced_blocks(text)
    kernels = [block for block in blocks.values() if KERNEL_WORDS.search(block)]
    if not kernels or _STARTS_CODE.search("\n".join(prose)):
        return text
    # Only blocks in the kernel's language are kept. Others hold a shell command or its output.
    is_code = is_python if any(map(is_python, kernels)) else _LINE_OF_C.search
    lines = [""] * len(prose)
    for start, block in blocks.items():
        if block in kernels or is_code(block):
            block_lines = block.removesuffix("\n").split("\n")
            lines[start : start + len(block_lines)] = block_lines
    return "\n".join(lines)


def _split_fenced_blocks(text: str) -> tuple[dict[int, str], list[str]]:
    """Returns the fenced blocks, by the index of their first line, and the lines around them.

    The second result has an empty line in place of each line of a block or its fences.
    """
    from markdown_it import MarkdownIt  # slow to import, and few texts need it

    blocks = {}
    prose = text.split("\n")
    for token in MarkdownIt().disable(["inline", "html_block"]).parse(text):
        if token.type == "fence" and token.map:
            opening, end = token.map
            blocks[opening + 1] = token.content
            prose[opening:end] = [""] * (end - opening)
    return blocks, prose


def without_colab_commands(code: str) -> str:
    """Blanks the notebook commands in CUDA C, such as `%%writefile`, `%%cuda` and `!nvcc`."""
    return _COLAB_COMMAND.sub("", code)


def is_python(code: str) -> bool:
    """Returns whether the code parses as Python, and has at least one statement."""
    try:
        return bool(parse(tidy(code)).body)
    except Refusal:
        return False
