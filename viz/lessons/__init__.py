"""Guided lessons. Each is a TOML file of slides, most of which show one of the app's pages."""

# The built-in lessons, in the order of the course. Each has a file NAME.toml in this folder.
LESSONS = ("coalescing", "tiling", "roofline", "ladder", "choosing", "top")
