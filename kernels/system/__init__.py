"""Other processes, and users' files."""
