"""The Tiling page: a 4 × 4 product through shared memory, small enough to show every number."""
