"""The parts of `formats.tracks.read_tracks`."""
