"""The time model: how long a launch takes and why, worked out with no GPU and no compiler."""
