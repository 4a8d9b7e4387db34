"""From a text to a checked syntax tree and a launch, without running any of it."""
