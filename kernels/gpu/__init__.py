"""Compiles, verifies and times kernels on a GPU, and keeps the times in files called recordings."""
