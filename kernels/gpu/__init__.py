"""Compiles, verifies and times kernels, and keeps the results as recordings."""
