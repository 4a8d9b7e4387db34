"""A kernel in no particular language: what front ends make, and the tracer and printers read."""
