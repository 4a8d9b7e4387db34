"""Interprets the host code of a CUDA C++ program. `CHost` in host.py is the entry point.

Each group of modules builds on the groups listed before it:

- tokens.py, nodes.py and syntax/ read the text, with no need for its system headers.
- objects.py has the types and values of a run, and arithmetic.py has C's rules for numbers.
- machine.py holds the state of a run. memory.py records what is done to buffers.
- resolution.py, variables.py, declaring.py and names.py deal with types, variables and scopes.
- operators.py, expressions.py, functions.py, launches.py and calls.py evaluate expressions.
- library/ models the CUDA runtime, the standard library, Thrust and PyTorch.
- branches.py, loops.py and interpreter.py run statements, and entry.py starts a run.
"""
