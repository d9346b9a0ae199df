"""Receive a stream's events."""
