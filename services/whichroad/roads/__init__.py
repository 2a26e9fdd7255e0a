"""OpenStreetMap as a directed graph in memory-mapped arrays."""

from whichroad.roads.road_map import Bounds, Lines, RoadMap
from whichroad.roads.store import open_map

__all__ = ["Bounds", "Lines", "RoadMap", "open_map"]
