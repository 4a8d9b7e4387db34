"""What Tilescope needs from the operating system: child processes, and users' files."""
