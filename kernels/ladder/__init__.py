"""The built-in kernels, one to a file, and their helpers. Each adds an idea to an earlier one."""
