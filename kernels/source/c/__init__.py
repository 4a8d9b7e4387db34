"""The CUDA C front end: it parses a text with libclang and lowers a kernel to the typed tree.

launch.py is the entry point. text.py prepares the text, clang.py parses it, and host.py reads the
host code's launches. One object lowers each function. Its class is built up in *layers*, each a
subclass of the one before: storage.py, expressions.py, calls.py, loops.py, statements.py and
functions.py.
"""
