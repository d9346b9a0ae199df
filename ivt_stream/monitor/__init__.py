"""The experimenter's live page."""
