"""A live stream put into the order in which `match` takes tracks, so that it has nothing late in it."""

from collections.abc import Iterable, Iterator
from contextlib import closing

import polars as pl

from whichroad.ingest.tracks.problems import Problems
from whichroad.ingest.tracks.rollover import Rollover
from whichroad.messages import wire
from whichroad.messages.observations import END_OF_INPUT, Kind, Observations
from whichroad.results.spill import Spill, in_order

_COLUMNS = pl.Schema(
    {
        "vehicle": pl.String,
        "time_ms": pl.Int64,
        "kind": pl.UInt8,
        "received_ms": pl.Int64,
        "record": pl.Binary,
    }
)


def by_vehicle_and_time(batches: Iterable[Observations], rows_in_memory: int) -> Iterator[Observations]:
    """Samples and end markers, with a marker after each vehicle's last. What was erased is left out."""
    erased_ms: dict[str, int] = {}
    rollover = Rollover(Problems())
    with closing(Spill(run_rows=rows_in_memory)) as spill:
        spill.add(pl.DataFrame(schema=_COLUMNS))
        for batch in batches:
            erasures = batch[batch.kind == Kind.ERASE]
            batch = batch[(batch.kind <= Kind.END) & ~batch.ends_input()]
            erased_ms.update(zip(erasures.vehicle, erasures.received_ms.tolist(), strict=True))
            vehicles, records = wire.OBSERVATIONS.encode(batch)
            columns = [vehicles, batch.time_ms, batch.kind, batch.received_ms, records]
            spill.add(rollover.mended(pl.DataFrame(columns, _COLUMNS, orient="col")))
        last = Observations.of()
        for (rows,) in in_order(spill):
            erased = pl.col("vehicle").replace_strict(erased_ms, default=-1, return_dtype=pl.Int64)
            rows = rows.filter(pl.col("received_ms") > erased).sort(
                "vehicle", "time_ms", "kind", maintain_order=True
            )
            for (vehicle,), own in rows.group_by("vehicle", maintain_order=True):
                batch = wire.OBSERVATIONS.decode(own["record"])[0].with_columns(
                    time_ms=own["time_ms"].to_numpy()
                )
                yield Observations.concat([_end_after(last[last.vehicle != vehicle]), batch])
                last = batch[-1:]
        yield _end_after(last)


def _end_after(rows: Observations) -> Observations:
    rows = rows[rows.kind == Kind.SAMPLE]
    return Observations.of(
        len(rows),
        vehicle=rows.vehicle,
        kind=Kind.END,
        time_ms=rows.time_ms,
        received_ms=rows.received_ms,
        payload=[END_OF_INPUT],
    )
