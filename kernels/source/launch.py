"""The entry point of the front ends: lowers a Numba or CUDA C kernel to the typed tree.

A `Job` is a kernel's source text with the matrix sizes and the launch settings. A `Launch` is the
kernel's typed tree with its binding, which says what each parameter stands for and gives the block
and the grid. The tracer, the time model and the GPU runner all start from a `Launch`.
"""

from ..refusal import Refusal
from ..tree.binding import Launch
from .job import Job
from .language import language_of


def prepare(job: Job) -> Launch:
    """Detects the language of the job's text, and lowers the text with that language's front end.

    Raises `Refusal`, whose message is shown to the user, if the text cannot be lowered.
    """
    try:
        language = language_of(job)
        return language.front_end.prepare(job, language.vocabulary)
    except RecursionError:
        raise Refusal("The constants or functions refer to each other too deeply.") from None
    except (ArithmeticError, TypeError, ValueError) as error:
        # Folding a constant calls Python's own functions, which raise these for `min(1)`, say.
        raise Refusal(f"A constant cannot be worked out: {error}.") from None
