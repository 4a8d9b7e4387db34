"""Marks a folder of submissions, for `tilescope check`."""
