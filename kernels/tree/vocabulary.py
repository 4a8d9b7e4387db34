"""The phrases that findings need and that differ from one source language to another."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Vocabulary:
    """One language's phrases. A launch carries them, so the tracer never asks for its language."""

    barrier: str  # the call that makes a block's threads wait for each other
    atomic_add: str  # the name of the function that adds to memory atomically
    assertion: str  # the statements that can fail, such as "assert or raise"
    failed_assertion: str  # what a failed assertion does, such as "stops the kernel"
    array_size_place: str  # where a shared array is sized, such as "in its declaration"
    float64_remedy: str  # a whole sentence on how to keep arithmetic in float32
