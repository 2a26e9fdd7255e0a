"""Files in and out: tracks, footage, recordings, exports and the report."""
