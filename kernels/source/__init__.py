"""The front ends, which lower a kernel's source text to the typed tree without running the text.

`launch.prepare` is the entry point. The typed tree is the IR in tree/nodes.py. The CUDA C front end
is in `c/`. The Numba front end is driven by `numba_launch.py`, in these stages:

1. `parsing.py` parses the text, and `find.py` finds the kernel in it.
2. `resolve.py` replaces each name from outside the kernel by its value, which `scope.py` looks up.
3. `ranks.py` tells the array parameters from the scalar ones, and `job.py` decides which of the
   matrices A, B and C each array is.
4. `statements.py` and `expressions.py` infer the types and build the typed tree.
"""
