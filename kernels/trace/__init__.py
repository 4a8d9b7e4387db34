"""The tracer: it runs a kernel on the CPU with all threads in lockstep and records their work.

Start at `run.py`, which connects the interpreter to the checks and to the counts of accesses.
"""
