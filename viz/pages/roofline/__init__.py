"""The Roofline page, which uses the roofline model to show why the size of a tile matters."""
