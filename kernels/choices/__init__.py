"""The catalogue of built-in kernels, and the source text, launch sizes and legality of each choice.

A choice is a built-in kernel with a value for each of its settings, and the sizes M, N and K.
"""
