"""Parses host code without its system headers.

Kernels are parsed by clang, but clang drops each statement that mentions an undeclared name, and
host code is full of names from headers that we do not have. This parser tells a declaration from an
expression by its form alone, and leaves names and types to be resolved when the code is run. It is
also quick enough to read each of the hundreds of edited texts that the search for a fix tries.
"""
