"""Guided lessons. Each is a TOML file of slides over the same views that the pages use."""

LESSONS = ("coalescing", "tiling", "roofline", "ladder", "choosing", "top")
