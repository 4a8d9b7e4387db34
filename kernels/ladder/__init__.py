"""The built-in kernels, one to a file, each readable as a diff of the one before."""
