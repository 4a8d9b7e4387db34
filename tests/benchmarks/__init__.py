"""Measurements of speed and memory, and of the hardware. Run each with `python -m`."""
