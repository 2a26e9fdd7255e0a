"""Experiments that repeat the papers and compare descriptors, on any labelled images."""
