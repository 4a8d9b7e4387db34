"""The CUDA C front end: it parses a text with libclang and lowers a kernel to the typed tree.

launch.py is the entry point. text.py prepares the text, and clang.py parses it.

Each C function is lowered by one object. Its class is split over six files, each of which
subclasses the class in the file before:

1. storage.py: variables, loads and stores.
2. expressions.py: operators and conversions.
3. calls.py: built-in and device functions.
4. loops.py: `for`, `while` and `do`.
5. statements.py: the other statements, and declarations.
6. functions.py: parameters and the result.
"""
