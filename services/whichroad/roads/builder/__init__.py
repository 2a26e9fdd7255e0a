"""Makes a map of an OpenStreetMap extract, on every core and in memory that does not grow with it.

Each step works on batches. Where it needs rows from all over the map, such as all the roads at one node, the
step before has dealt them into buckets on disk. The result depends on neither batches nor threads.
"""

from whichroad.roads.builder.steps import build_map

__all__ = ["build_map"]
