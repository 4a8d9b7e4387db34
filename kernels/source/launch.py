"""Turns a job in any language into a launch: a typed kernel and what its parameters stand for."""

from ..refusal import Refusal
from ..tree.binding import Launch
from .job import Job
from .language import language_of


def prepare(job: Job) -> Launch:
    """Lowers the job's text with the front end of the language that it is in."""
    try:
        language = language_of(job)
        return language.front_end.prepare(job, language.vocabulary)
    except RecursionError:
        raise Refusal("The constants or functions refer to each other too deeply.") from None
    except (ArithmeticError, TypeError, ValueError) as error:  # from a host call such as min(1)
        raise Refusal(f"A constant cannot be worked out: {error}.") from None
