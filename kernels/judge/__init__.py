"""Judges a user's program, which is host code and kernels, and searches for the edit that mends it.

Start at verdict.py, which calls the other modules in order.
"""
