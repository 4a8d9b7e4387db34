"""The built-in kernels, one to a file. Each adds one optimisation to the kernel before it."""
