"""The player: a trace becomes a scene, and scenes become a deck that the browser plays."""
