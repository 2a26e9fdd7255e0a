"""The `learn` command."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from whichroad.cli.options import Map, Seed
from whichroad.cli.reading import reads_tracks, reported
from whichroad.cli.train import ModelOut, training_progress
from whichroad.errors import InputError
from whichroad.ingest.tracks.options import ReadOptions
from whichroad.ingest.tracks.problems import Problems

if TYPE_CHECKING:
    from whichroad.messages.observations import Observations
    from whichroad.training.learning import Trial


@reads_tracks
def learn(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="RECORDING", help="Recordings, or tracks with images.", show_default=False),
    ],
    map_file: Map,
    out: ModelOut,
    reading: ReadOptions,
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", help="The model to beat.", show_default="the one that reads the views"),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Fit a classifier to the fleet's own cameras, labelled by the map where GPS alone is sure."""
    from whichroad.ingest.playback import recorded_models
    from whichroad.messages.recording import Recording, is_recording
    from whichroad.models.files import model_file, open_model
    from whichroad.roads import open_map
    from whichroad.training import learning
    from whichroad.training.map_labels import label_by_map, reader_of

    recordings = [path for path in inputs if is_recording(path)]
    recorded = recorded_models(Recording(recordings[0])) if recordings and not model else []
    chosen = open_model(model) if model else None
    with model_file(out) as save, reported() as problems, training_progress() as progress:
        progress.advance("labelling", 0, 0)
        batches = _batches(recordings, [path for path in inputs if path not in recordings], reading, problems)
        current, batches = (chosen, batches) if chosen else reader_of(batches, recorded)
        data = label_by_map(batches, open_map(map_file), current)
        trial = learning.try_learning(data, current, seed, progress)
        for codebook, count in data.other_views.items():
            progress.warn(
                f"{count:,} views of codebook {codebook} were not used; give its --model to learn them"
            )
        learned = learning.learn(data, current, trial, seed, progress) if trial.is_gain else None
        if learned:
            save(learned)
    typer.echo(f"The map labelled {len(data):,} of {data.views:,} views.\n{_in_words(trial)}")
    if not learned:
        raise InputError(f"{out}: not written, as it is no better than model {current.id}; give more driving")
    typer.echo(f"Wrote model {learned.id} to {out}, with the classes {', '.join(learned.classes)}")


def _batches(
    recordings: Sequence[Path], tracks: Sequence[Path], reading: ReadOptions, problems: Problems
) -> "Iterator[Observations]":
    from whichroad.ingest.playback import Playback, playable_topic
    from whichroad.ingest.tracks.observations import read_tracks
    from whichroad.messages.recording import Recording

    for recording in map(Recording, recordings):
        playback = Playback(recording, playable_topic(recording))
        yield from playback.to_the_end()
        for warning in playback.warnings():
            typer.echo(f"warning: {warning}", err=True)
    if tracks:
        yield from read_tracks(tracks, reading, problems)


def _in_words(trial: "Trial") -> str:
    from whichroad.results.markdown import markdown_table

    before, after = trial.current, trial.learned
    rows = [["highway or local, balanced", "", 100 * before.highway_or_local, 100 * after.highway_or_local]]
    rows += [
        [f"{label} missed", count, 100 * before.missed[label], 100 * after.missed[label]]
        for label, count in trial.held_examples.items()
    ]
    table = markdown_table(["errors (%)", "views", "current", "learned"], rows)
    return f"On {trial.held_groups:,} of {trial.groups:,} {trial.unit}, held out:\n{table}"
