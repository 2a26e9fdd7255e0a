"""On board: camera and GPS in, descriptors out."""
