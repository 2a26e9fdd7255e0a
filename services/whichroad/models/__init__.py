"""Model files, and their cache in Redis."""
