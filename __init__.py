"""Tilescope: see how a GPU multiplies matrices."""
