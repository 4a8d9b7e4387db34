"""Interprets Python host code, with models of NumPy, Numba, CuPy and PyTorch. Start at host.py.

interpreter.py holds a run's variables, and names the modules that handle each kind of syntax.
library.py finds the model of a library's function. Both report the program's steps to a `Recorder`.
"""
