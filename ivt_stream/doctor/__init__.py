"""The checks of `ivt-stream doctor`. None of them prints gaze, so their output can be shared."""
