"""Interprets the host code of a CUDA C++ program. `CHost` in host.py is the entry point.

syntax/         reads the text: tokens, macros, and a parser that needs no headers
objects.py      the types and values of a run, and arithmetic.py, C's rules for numbers
machine.py      the state of a run, with memory.py, conversions.py and variables.py on top of it
library/        models of CUDA's runtime, of the standard library, of Thrust and of PyTorch
interpreter.py  runs the tree, by expressions.py, calls.py, launches.py, branches.py, loops.py
"""
