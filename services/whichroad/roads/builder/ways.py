"""Parses the text that `osm.py` wrote, a batch of lines at a time, into the drivable ways and their nodes.

A line is `w7 dV t2015-06-06T00:23:02Z Thighway=primary,name=A%20%B Nn1x8.1y49.2,n2xy`. Node 2 has no place.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from whichroad.roads import graph
from whichroad.roads.builder.osm import Extract
from whichroad.roads.builder.scratch import records
from whichroad.roads.geodesy import UNITS_PER_DEGREE, to_units
from whichroad.roads.graph import Records
from whichroad.roads.ragged import ranks_within
from whichroad.roads.rules import Week, read_rules
from whichroad.roads.tags import KEY_PATTERN, Driving, read_tags

BATCH_BYTES = 16 << 20

# `follows`: joined to the row before, so false at a way's start and after a node that was clipped off.
NODE = np.dtype([("id", "i8"), ("lat", "i4"), ("lon", "i4"), ("way", "i4"), ("follows", "?")], align=True)

_FIELDS = dict.fromkeys(("id", "visible", "time", "tags", "nodes"), pl.String)
_PLACES = pl.Schema({"id": pl.Int64, "lon": pl.Float64, "lat": pl.Float64})
_ESCAPE = re.compile("%([0-9a-f]+)%")


class Ways(NamedTuple):
    """A batch. Its numbers of ways, texts and rules count from its own first."""

    ways: Records
    nodes: Records
    texts: list[str]
    weeks: list[Week]
    newest: str  # the time of the last edit


def batches(text: Path) -> Iterator[bytes]:
    with text.open("rb") as file:
        while lines := file.read(BATCH_BYTES):
            yield lines + file.readline()


def sort_ways(text: Path) -> None:
    """By id, keeping the last of each. It is done in memory, since only editors save files out of order."""
    with text.open("rb") as file:
        lines = {int(line[1 : line.index(b" ")]): line for line in file if line.startswith(b"w")}
    text.write_bytes(b"".join(lines[way] for way in sorted(lines)))


def parse_ways(extract: Extract, lines: bytes) -> Ways:
    table = pl.read_csv(lines, has_header=False, separator=" ", quote_char=None, schema=_FIELDS)
    tags = "," + pl.col("tags").str.slice(1)
    table = table.filter(pl.col("id").str.starts_with("w"), visible="dV").with_columns(
        tags=tags, profile=tags.str.extract_all(f",(?:{KEY_PATTERN})=[^,]*").list.join("")
    )
    newest = str(table["time"].max() or "")[1:]
    profiles = {text: read for text in table["profile"].unique(maintain_order=True) if (read := _read(text))}
    table = table.filter(pl.col("profile").is_in(list(profiles)), pl.col("nodes") != "N")
    profile = _numbers(table["profile"], list(profiles))
    kinds = np.array([(0, 0, 0, 0, 0, 0, *driving) for driving, _ in profiles.values()], graph.WAY)
    ways = records(graph.WAY, id=table["id"].str.slice(1).cast(pl.Int64).to_numpy())
    for field in Driving._fields:
        ways[field] = kinds[field][profile]
    ways["forward_rule"], ways["backward_rule"] = 2 * profile, 2 * profile + 1
    weeks = [week for _, both in profiles.values() for week in both]
    nodes = _nodes(extract, table["nodes"])

    name, ref = (table["tags"].str.extract(f",{key}=([^,]+)") for key in ("name", "ref"))
    is_timed = np.array([len(week) > 1 for week in weeks], bool).reshape(-1, 2).any(axis=1)[profile]
    zone = _zones(nodes[~nodes["follows"] & is_timed[nodes["way"]]], len(ways))
    written = pl.concat([name.fill_null(ref), ref, zone]).fill_null("")
    texts = written.unique(maintain_order=True).to_list()
    ways["name"], ways["ref"], ways["zone"] = _numbers(written, texts).reshape(3, -1)
    return Ways(ways, nodes, list(map(_unescaped, texts)), weeks, newest)


def _numbers(texts: pl.Series, distinct: list[str]) -> Records:
    return texts.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int32)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)


@lru_cache(maxsize=65536)
def _read(profile: str) -> tuple[Driving, tuple[Week, ...]] | None:
    tags = {_unescaped(key): _unescaped(value) for key, value in re.findall(",([^=]*)=([^,]*)", profile)}
    driving = read_tags(tags)
    return driving and (driving, read_rules(tags))


def _nodes(extract: Extract, lists: pl.Series) -> Records:
    """Those at the ends of segments. A node that is repeated at once counts once."""
    if lists.is_empty():
        return np.zeros(0, NODE)
    counts = lists.str.count_matches("n", literal=True).to_numpy().astype(np.int64)
    text = lists.str.join(",").item().encode().translate(bytes.maketrans(b"xy,", b",,\n"), b"Nn")
    node, lon, lat = (
        part.to_numpy(writable=True) for part in pl.read_csv(text, has_header=False, schema=_PLACES)
    )
    if (node < 0).any():
        known = extract.drafts
        present = np.isin(node, known[:, 0])
        lat[present], lon[present] = (
            known[np.searchsorted(known[:, 0], node[present]), 1:].T / UNITS_PER_DEGREE
        )
    placed, is_inner = ~np.isnan(lat), ranks_within(counts) > 0
    rows = np.flatnonzero(placed & ~(is_inner & (node == np.roll(node, 1))))
    follows = (is_inner & np.roll(placed, 1))[rows]
    is_joined = follows | np.roll(follows, -1)
    rows, way = rows[is_joined], np.repeat(np.arange(len(counts)), counts)
    return records(
        NODE,
        id=node[rows],
        lat=to_units(lat[rows]),
        lon=to_units(lon[rows]),
        way=way[rows],
        follows=follows[is_joined],
    )


def _zones(starts: Records, count: int) -> pl.Series:
    """The time zone of each of `count` ways that has one of these nodes."""
    zones = pl.repeat("", count, eager=True)
    if len(starts):
        from tzfpy import get_tz  # most batches have no need of its borders

        places = zip(starts["lon"] / UNITS_PER_DEGREE, starts["lat"] / UNITS_PER_DEGREE, strict=True)
        zones.scatter(starts["way"], [get_tz(lon, lat) for lon, lat in places])
    return zones
