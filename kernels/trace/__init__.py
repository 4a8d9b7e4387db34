"""Runs a kernel on the CPU with all threads in lockstep, and says what they did."""
