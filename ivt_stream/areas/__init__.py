"""Areas of interest: their shapes on a screen, and gaze's visits to them."""
