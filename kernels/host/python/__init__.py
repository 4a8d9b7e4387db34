"""Interprets Python host code, with models of NumPy, Numba, CuPy and PyTorch. Start at host.py.

The language is in interpreter.py and the modules that it names. The libraries are in library.py and
the modules that it names. Both report what the program does to a `Recorder`.
"""
