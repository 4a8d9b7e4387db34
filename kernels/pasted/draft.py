"""A first reading of a text, with stand-ins for the values that are not known yet."""

import difflib
import itertools
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from ..refusal import Refusal, WontCompile
from ..source.find import several_kernels_refusal
from ..source.job import Job, NotAMatrixProduct
from ..source.language import language_of
from ..source.launch import prepare
from ..source.scope import NotConstant
from ..tree.binding import Launch
from ..tree.uses import Uses, uses_of
from .passed import Passed, as_written

STAND_IN = "16"
MAX_UNKNOWN = 40


@dataclass
class Draft:
    """A kernel read with stand-in values, which is enough to see how it uses each name."""

    launch: Launch
    uses: Uses
    launches: list[Passed]
    unknown: dict[str, NotConstant]
    values: dict[str, str]  # with the stand-ins
    looked_up: set[str]  # every name in the text


def draft_of(job: Job) -> Draft:
    """Reads the kernel again and again, each time with a value for one more unknown name."""
    job = replace(job, is_built_in=False)
    parameters, own, found = language_of(job).front_end.outline(job)
    launches = [Passed(launch, parameters) for launch in found]
    for passed, (name, text) in itertools.product(launches, job.values):
        if text.isdigit():
            passed.override(name, int(text))
    launches.sort(key=lambda passed: as_written(passed.launch.block) is None)
    held = {**launches[0].launch.names, **launches[0].arguments}
    values = job.constants
    unknown: dict[str, NotConstant] = {}
    names = set(re.findall(r"\w+", " ".join([job.text, *dict(job.headers).values()])))
    while True:
        try:
            launch = prepare(replace(job, block=(1,), grid=(1,), values=tuple(values.items())))
            return Draft(launch, uses_of(launch), launches, unknown, values, names)
        except NotConstant as missing:
            if not missing.name or missing.name in values or len(unknown) > MAX_UNKNOWN:
                raise
            near = difflib.get_close_matches(
                missing.name, [*own - {missing.name}, *parameters], 1, 0.7
            )
            if not missing.is_defined and near and not missing.name.isupper():
                raise WontCompile(
                    f"`{missing.name}` is not defined. Did you mean `{near[0]}`?", missing.line
                ) from None
            number = as_written(held.get(missing.name))
            is_number = isinstance(number, int | float | tuple)
            values[missing.name], unknown[missing.name] = (
                str(number) if is_number else STAND_IN,
                missing,
            )
        except Refusal as refusal:
            # Calling a stand-in, say. What is unknown is then the cause.
            on_its_line = (one for one in unknown.values() if one.line == refusal.line)
            called = [one for one in on_its_line if one.name not in parameters]
            raise (called[0] if called else refusal) from None


def _parameter_counts(job: Job) -> dict[str, int]:
    return language_of(job).front_end.parameter_counts(job)


def small_kernels_in(job: Job) -> list[str]:
    """Names the kernels with too few parameters for a product, such as one that clears C."""
    return [name for name, count in _parameter_counts(job).items() if count < 3]


def products_in(job: Job) -> list[str]:
    """Names the kernels that look like matrix products.

    If none does, it names all that have at least three parameters.
    """
    names = [name for name, count in _parameter_counts(job).items() if count >= 3]

    def is_product(name: str) -> bool:
        is_called_so = bool(re.search(r"(?i)mat\w*mul|gemm|mm|product", name))
        with suppress(Refusal):
            try:
                uses = draft_of(replace(job, function=name)).uses
            except NotAMatrixProduct:
                return False
            return len(uses.k_axis) == 2 or (is_called_so and "vec" not in name)
        return is_called_so

    return (list(filter(is_product, names)) if len(names) > 1 else []) or names


def with_its_kernel(job: Job) -> Job:
    """Returns the job with its kernel named. A text with several products is refused."""
    if job.function:
        return job
    if len(names := products_in(job)) > 1:
        raise several_kernels_refusal(names)
    return replace(job, function=names[0] if names else None)
