"""The Your kernel page, which traces a user's kernel, finds its mistakes and models its time."""
