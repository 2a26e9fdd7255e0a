"""Descriptors in, scenes out."""
