"""The map's roads as web-mercator tiles of lines, for a page that has no tile server."""

import msgspec
import numpy as np

from whichroad.messages.routes import RoadClass
from whichroad.roads import RoadMap

MAX_LEVEL = 22
EXTENT = 2048  # units along a tile's side
# The least class that a level shows, so that a tile's size stays bounded as it covers more ground.
_LEAST_FROM_LEVEL = (
    (14, RoadClass.FERRY),
    (12, RoadClass.RESIDENTIAL),
    (11, RoadClass.TERTIARY),
    (9, RoadClass.SECONDARY),
    (8, RoadClass.PRIMARY),
    (6, RoadClass.TRUNK),
    (0, RoadClass.MOTORWAY),
)


class Tile(msgspec.Struct):
    """`xy` has the points of all lines, from 0 to `extent` across the tile. The rest have an item a line."""

    extent: int
    xy: list[int]
    point_count: list[int]
    road_class: list[int]
    tunnel: list[int]


def road_tile(road_map: RoadMap, level: int, x: int, y: int) -> bytes:
    """A Tile, as JSON."""
    tiles = 2**level
    west, east = np.array([x, x + 1]) / tiles * 360 - 180
    north, south = np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * np.array([y, y + 1]) / tiles))))
    least = next(road_class for first, road_class in _LEAST_FROM_LEVEL if level >= first)
    lines = road_map.lines(south, west, north, east, least)
    across = (lines.lon + 180) / 360 * tiles - x
    down = (1 - np.arcsinh(np.tan(np.radians(lines.lat))) / np.pi) / 2 * tiles - y
    xy = np.rint(np.column_stack([across, down]) * EXTENT).astype(np.int64)

    line = np.repeat(np.arange(len(lines.point_count)), lines.point_count)
    moved = np.ones(len(line), bool)
    moved[1:] = (xy[1:] != xy[:-1]).any(axis=1) | (line[1:] != line[:-1])
    point_count = np.bincount(line[moved], minlength=len(lines.point_count))
    visible = point_count > 1
    return msgspec.json.encode(
        Tile(
            extent=EXTENT,
            xy=xy[moved & visible[line]].ravel().tolist(),
            point_count=point_count[visible].tolist(),
            road_class=lines.road_class[visible].tolist(),
            tunnel=lines.tunnel[visible].astype(np.uint8).tolist(),
        )
    )
