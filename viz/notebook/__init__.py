"""The code behind `tilescope.trace` and `tilescope.explain`, which are called from a notebook."""
