"""The Python front end: from Numba text to a typed tree and a binding, without running it."""
