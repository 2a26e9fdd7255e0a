"""Tolls, speeding, stops and the other events, from the frames of `results.frames`.

A **sign** is one piece of a stretch, or one leg between two fixes, that speaks for an event. Signs that
follow each other merge into an **episode**, and an episode that lasts long enough is an **event**. Merging
only adds whole numbers, so the events are the same wherever the routes were cut, and the archive can keep
episodes by the quarter hour and never read a long stop's fixes twice.
"""

from whichroad.results.events.finding import EventFinder, episodes, events_of
from whichroad.results.events.kinds import EPISODE, EventKind
from whichroad.results.events.merging import join_episodes
from whichroad.results.events.table import event_rows
from whichroad.results.events.track import CONTEXT_MS, IS_BELIEVED

__all__ = [
    "CONTEXT_MS",
    "EPISODE",
    "IS_BELIEVED",
    "EventFinder",
    "EventKind",
    "episodes",
    "event_rows",
    "events_of",
    "join_episodes",
]
