"""Turns numbers, times and the time model's causes into the text that users read."""
