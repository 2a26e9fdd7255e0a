"""Track files as observations. `observations.read_tracks` is the way in."""
