"""Frames in, features out."""
