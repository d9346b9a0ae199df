"""From items and events to files."""
