"""Traces a kernel with a stated block and grid, so that a test of the tracer needs no judge."""

from dataclasses import replace

from tilescope.kernels.shape import Shape
from tilescope.kernels.source.job import Job
from tilescope.kernels.source.launch import prepare
from tilescope.kernels.trace.run import trace


def launch_of(text, shape=(5, 7, 9), block=(4, 4), **job_fields):
    """By default the grid has a thread for each cell of C."""
    return prepare(Job(text, Shape(*shape), block=block, **job_fields))


def with_matrices(launch, **changes_by_role):
    """Changes fields of a launch's matrices, as in `with_matrices(launch, C={"window": ...})`."""
    matrices = {
        role: replace(matrix, **changes_by_role.get(role, {}))
        for role, matrix in launch.binding.matrices.items()
    }
    return replace(launch, binding=replace(launch.binding, matrices=matrices))


def checked(text, **launch):
    return trace(launch_of(text, **launch), check=True, follow=True)


def finding_kinds(text, **launch):
    return {finding.kind for finding in checked(text, **launch).findings}


def error_kinds(text, **launch):
    return {error.kind for error in checked(text, **launch).errors}
