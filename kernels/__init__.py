"""Everything that is true without a screen. Internal: see docs/reference.md."""
