"""Marks (grades) a folder of submissions, for `tilescope check`."""
