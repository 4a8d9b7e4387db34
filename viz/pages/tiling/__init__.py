"""A 4x4 product in two steps through shared memory, with every number."""
