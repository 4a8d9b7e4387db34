"""Everything that a person sees. Internal: see docs/reference.md."""
