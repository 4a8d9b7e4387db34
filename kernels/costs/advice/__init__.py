"""Advice on the speed of a user's kernel: edits that were tried, and its place on the ladder."""
