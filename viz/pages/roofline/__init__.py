"""Why the tile's size matters, by the roofline model."""
