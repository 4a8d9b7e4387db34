"""Models of the library functions that host code calls, in tables by name.

A *model* imitates one function: it takes a `LibraryCall`, records the call's effects on memory, and
returns its result. It returns None to have the function treated as unknown.
"""
