"""Why a launch takes the time that it does, worked out with no GPU and no compiler."""
