"""The languages that a kernel can be written in, and how to tell which one a text is in.

A `Job` is a kernel's source text with the matrix sizes and the launch settings. A language's front
end turns it into a `Launch`: the kernel's typed tree, and what each parameter stands for.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..printers import python
from ..printers.c.listing import listing
from ..tree.binding import Launch
from ..tree.vocabulary import Vocabulary
from . import numba_launch
from .c import launch as c_launch
from .c.text import cuda_c_in
from .job import Job
from .margins import comments_of
from .outline import Outline
from .parsing import normalise_whitespace


class FrontEnd(Protocol):
    """The functions that a module must have to read one language."""

    def parameter_counts(self, job: Job) -> dict[str, int]:
        """Returns the number of parameters of each kernel in the text, by the kernel's name."""

    def describe(self, job: Job) -> Outline:
        """Returns the kernel's parameters, the names that it uses, and the lines that it covers.

        Unlike `prepare`, this works even if some of the kernel's constants have no value yet.
        """

    def prepare(self, job: Job, vocabulary: Vocabulary) -> Launch:
        """Lowers the kernel to the typed tree, and decides what each parameter stands for."""


@dataclass(frozen=True)
class Language:
    """A source language: how to read it, how to print it, and how messages speak of it."""

    name: str  # its identifier in a page's URL
    front_end: FrontEnd
    printer: Callable[[Launch], str]  # writes a typed kernel as source text in this language
    vocabulary: Vocabulary  # the phrases that messages use for this language's constructs


def _print_c(launch: Launch) -> str:
    """Prints a kernel that was read from Numba as CUDA C, with its author's comments."""
    return listing(launch, comments_of(launch)).text


NUMBA = Language(
    name="numba",
    front_end=numba_launch,
    printer=python.module,
    vocabulary=Vocabulary(
        name="numba",
        barrier="cuda.syncthreads()",
        assertion="assert or raise",
        failed_assertion="ends a thread silently",
    ),
)
CUDA_C = Language(
    name="c",
    front_end=c_launch,
    printer=_print_c,
    vocabulary=Vocabulary(
        name="c",
        barrier="__syncthreads()",
        assertion="assert",
        failed_assertion="stops the kernel",
    ),
)


def language_of(job: Job) -> Language:
    """Returns the text's language. CUDA C in a Python string, as for CuPy, counts as CUDA C."""
    c_code = cuda_c_in(normalise_whitespace(job.text))
    return CUDA_C if c_code else NUMBA
