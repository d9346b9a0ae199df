"""Live gaze from a Tobii Pro tracker, through `tobii-research` or TittaPy."""
