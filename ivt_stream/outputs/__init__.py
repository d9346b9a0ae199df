"""Where the items and events of a live run go."""
