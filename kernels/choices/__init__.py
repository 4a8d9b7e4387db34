"""The built-in kernels' catalogue, and the text, sizes and legality of each choice of settings."""
