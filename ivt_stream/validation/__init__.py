"""How well gaze meets known targets: finding the settled gaze, and measuring it."""
