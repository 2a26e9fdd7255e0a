"""Features in, descriptors out."""
