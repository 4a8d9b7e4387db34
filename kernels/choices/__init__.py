"""The catalogue of built-in kernels, and the text, sizes and legality of each choice of settings."""
