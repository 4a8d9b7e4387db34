"""How figures, causes and tables are written for people."""
