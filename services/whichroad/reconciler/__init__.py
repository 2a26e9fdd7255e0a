"""Scenes and GPS in, routes out."""
