"""Interprets Python host code, the CPU code round a kernel. Start at host.py.

interpreter.py holds a run's variables, and walks the syntax tree. The libraries (NumPy, Numba, CuPy
and PyTorch) are never imported: library.py finds a function here that imitates each call. Every
allocation, copy and launch is reported to the `Recorder` in recorder.py.
"""
