"""The streaming I-VT filter."""
