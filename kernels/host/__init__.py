"""Interprets host code, the CPU code round a kernel, in Python or in C++. Nothing is executed.

The result is a list of what the program asks of memory and of the GPU (see steps.py), which
kernels/judge/ then checks.
"""
