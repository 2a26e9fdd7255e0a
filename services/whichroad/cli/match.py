"""The `match` command."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whichroad.cli.options import Model
from whichroad.cli.progress import Advance, progress_bar
from whichroad.cli.reading import Tracks, reads_tracks, reported
from whichroad.cli.results import Out, print_outcome, writes_results
from whichroad.errors import InputError
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.problems import Problems, quoted

if TYPE_CHECKING:
    from whichroad.messages.stage import Reject
    from whichroad.results import ResultOptions

MapFile = Annotated[
    Path,
    typer.Argument(
        metavar="MAP", help="An OpenStreetMap extract, or a map from `map build`.", show_default=False
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(
        envvar="WHICHROAD_THREADS", min=1, max=1024, show_default="one a core", help="For large input."
    ),
]

_DROPPED_VIEWS = {
    "unknown_codebook": "descriptors refused: another codebook made them; give its --model",
    "corrupt_view": "views skipped: corrupt",
    "oversized_view": "views skipped: too large",
}


@writes_results
@reads_tracks
def match(
    map_file: MapFile,
    tracks: Tracks,
    out: Out,
    reading: ReadOptions,
    options: "ResultOptions",
    model: Model = "default",
    threads: Threads = None,
) -> None:
    """Find the roads that tracks or footage followed, and write routes, mileage, events and a report."""
    from threadpoolctl import threadpool_limits

    from whichroad.apps.match import routes_of
    from whichroad.apps.stages import camera_stages
    from whichroad.ingest.tracks.observations import read_tracks
    from whichroad.models.files import scene_model
    from whichroad.results import ResultWriter
    from whichroad.roads import open_map
    from whichroad.runtime.process import usable_cores

    if options.day_zone is UTC and reading.timezone:  # --day-timezone UTC gives a zone of that name instead
        options = replace(options, day_zone=reading.timezone)
    _refuse_to_replace(tracks, out)
    camera = camera_stages(scene_model(model)) if reading.camera else {}
    with reported() as problems, progress_bar() as advance, threadpool_limits(1):
        advance("Opening the map", 0, 0)
        road_map = open_map(map_file, advance)
        with ResultWriter(out, options, road_map) as results:
            batches = read_tracks(tracks, reading, problems, in_words(advance, "Matching"))
            for step in routes_of(batches, camera, road_map, threads or usable_cores()):
                results.add(step.output)
                count_dropped_views(step.rejects, problems)
            results.close(lambda done, total: advance("Writing", done, total))
    print_outcome(results)


def in_words(advance: Advance, work: str) -> Advance:
    return lambda phase, done, total: advance("Reading" if phase == "reading" else work, done, total)


def _refuse_to_replace(tracks: Sequence[Path], out: Path) -> None:
    """The writer replaces nothing but results, and those are the input here."""
    from whichroad.results.earlier_results import are_all_results
    from whichroad.results.writer import EVERY_FILE

    if not are_all_results(tracks):
        return
    results = {(out / name).resolve() for name in EVERY_FILE}
    for track in tracks:
        if track.resolve() in results:
            raise InputError(f"{track}: the results would replace this track; choose another --out")


def count_dropped_views(rejects: "Sequence[Reject]", problems: Problems) -> None:
    for reject in rejects:
        if reject.reason in _DROPPED_VIEWS and not isinstance(reject.record, bytes):
            vehicle = f"vehicle {quoted(reject.record.vehicle[0])}"
            problems.count(vehicle, _DROPPED_VIEWS[reject.reason], reject.detail)
