"""The typed tree: the IR that the front ends produce, and that the tracer and the printers read."""
