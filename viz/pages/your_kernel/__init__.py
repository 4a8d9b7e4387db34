"""A user's own kernel: traced, judged and modelled."""
