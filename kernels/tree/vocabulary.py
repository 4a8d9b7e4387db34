"""The phrases that differ between Numba and CUDA C in the tracer's messages about a kernel.

Each front end supplies its language's `Vocabulary` along with the typed tree. The tracer can then
write "Put __syncthreads() after the reads" without knowing which language it is tracing.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    """One source language's phrases, to be inserted into messages."""

    name: str  # the language: "numba", or "c" for CUDA C
    barrier: str  # the call of a block's barrier, such as "__syncthreads()"
    atomic_add: str  # the function that adds to memory atomically, such as "atomicAdd"
    assertion: str  # the statements that make a thread fail, such as "assert or raise"
    failed_assertion: str  # what a failed assertion does, such as "stops the kernel"
    array_size_place: str  # where a shared array's size is given, such as "in its declaration"
    float64_remedy: str  # a sentence that advises how to avoid unintended float64 arithmetic
