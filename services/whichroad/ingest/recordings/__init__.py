"""Recorded streams, written and played back."""
