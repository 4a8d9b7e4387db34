"""The phrases that differ between Numba and CUDA C in messages about a kernel.

Each front end supplies its language's `Vocabulary` along with the typed tree. A message can then
name `__syncthreads()` or `cuda.syncthreads()` without asking which language the kernel is in.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    """One source language's phrases, to be inserted into messages."""

    name: str  # the language: "numba", or "c" for CUDA C
    barrier: str  # the call of a block's barrier, such as "__syncthreads()"
    assertion: str  # the statements that make a thread fail, such as "assert or raise"
    failed_assertion: str  # what a failed assertion does, such as "stops the kernel"
