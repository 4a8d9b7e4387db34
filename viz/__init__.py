"""Everything that a person sees. It is internal: docs/reference.md lists what is public."""
