"""Live gaze from a Tobii Pro tracker, through either of the two Python bindings of its SDK."""
