"""The `convert` command."""

import sys

from whichroad.cli.reading import Tracks, reads_tracks, reported
from whichroad.ingest.tracks.options import ReadOptions


@reads_tracks
def convert(tracks: Tracks, reading: ReadOptions) -> None:
    """Print the valid fixes as they were understood, as CSV, and say what was left out."""
    from whichroad.ingest.tracks.plain import plain_csv

    with reported() as problems:
        for text in plain_csv(tracks, reading, problems):
            sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
