"""The decoded path as spans, fixes and stretches."""
