"""Models of the library functions that host code calls, in tables by name.

A model takes a `LibraryCall`. It returns the call's result, or None to have the call treated as one
of an unknown function.
"""
