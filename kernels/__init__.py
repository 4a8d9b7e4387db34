"""Reads, traces, models and times matrix-multiply kernels, with no user interface.

This package is internal. docs/reference.md describes the public interface.
"""
