"""OpenStreetMap as a memory-mapped directed graph."""
