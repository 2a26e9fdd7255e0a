"""From fixes and pieces to episodes, at once or chunk by chunk."""

import polars as pl

from whichroad.messages.routes import Routes, Status
from whichroad.results.events.kinds import EPISODE
from whichroad.results.events.merging import join_episodes, merged
from whichroad.results.events.on_roads import road_signs
from whichroad.results.events.scenes import scene_signs
from whichroad.results.events.speeding import speeding_signs
from whichroad.results.events.standing import standing_signs
from whichroad.results.events.track import CONTEXT_MS, IS_BELIEVED, Track
from whichroad.results.frames import fix_frame, stretch_frame
from whichroad.results.rules import Rules, for_class
from whichroad.results.spill import ORDER

_NO_SIGNS = EPISODE.to_frame().with_columns(at_ms=pl.lit(0, pl.Int64))
_IS_LISTED = pl.col("status") < Status.DUPLICATE.value


def events_of(routes: Routes, rules: Rules) -> pl.DataFrame:
    """As `join_episodes` gives them, of routes in which no span revises another."""
    fixes, pieces = (frame(routes).sort(ORDER, maintain_order=True) for frame in (fix_frame, stretch_frame))
    return join_episodes(_signs(fixes, pieces, rules), rules)


def episodes(fixes: pl.DataFrame, pieces: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    """Rows of EPISODE, none of which leaves its quarter hour, from frames ordered by vehicle and time.

    Those of a quarter hour are right if the frames hold it whole, and what CONTEXT_MS says before it.
    """
    return merged(_signs(fixes, pieces, rules), "quarter_ms")


def _signs(fixes: pl.DataFrame, pieces: pl.DataFrame, rules: Rules) -> pl.DataFrame:
    pieces = for_class(pieces, rules.fleet)
    track = Track.of(fixes.filter(_IS_LISTED), pieces)
    believed = track.only(IS_BELIEVED)
    motion = [*standing_signs(believed), *speeding_signs(believed, rules.tolerance_kmh)]
    return pl.concat([_NO_SIGNS, *road_signs(pieces), *motion, *scene_signs(track)])


class EventFinder:
    """Finds events in chunks that are ordered by vehicle and time, and gives each vehicle's when it ends."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._open = EPISODE.to_frame()  # of the last vehicle
        self._fixes: list[pl.DataFrame] = []  # what the next chunk's signs may depend on
        self._pieces: list[pl.DataFrame] = []
        self._reached = ("", 0)

    def add(self, fixes: pl.DataFrame, pieces: pl.DataFrame, last: bool) -> pl.DataFrame:
        fixes, pieces = (
            pl.concat([*self._fixes, fixes.filter(_IS_LISTED)]),
            pl.concat([*self._pieces, pieces]),
        )
        vehicle, until_ms = self._reached
        is_new = (pl.col("vehicle") != vehicle) | (pl.col("at_ms") > until_ms)
        signs = _signs(fixes, pieces, self._rules).filter(is_new).drop("at_ms")
        found = merged(pl.concat([self._open, signs]))
        self._keep_context(fixes, pieces)
        may_go_on = (pl.col("vehicle") == self._reached[0]) & (not last)
        self._open = found.filter(may_go_on)
        return join_episodes(found.filter(~may_go_on), self._rules)

    def _keep_context(self, fixes: pl.DataFrame, pieces: pl.DataFrame) -> None:
        lasts = [rows.select("vehicle", "time_ms").row(-1) for rows in (fixes, pieces) if len(rows)]
        vehicle, until_ms = self._reached = max(lasts, default=self._reached)
        fixes, recent_ms = fixes.filter(vehicle=vehicle), until_ms - CONTEXT_MS
        earlier = fixes.filter(IS_BELIEVED, pl.col("time_ms") <= recent_ms).tail(1)
        from_ms = earlier["time_ms"][0] if len(earlier) else 0
        self._fixes = [earlier, fixes.filter(pl.col("time_ms") > recent_ms)]
        self._pieces = [pieces.filter(pl.col("end_ms") >= from_ms, vehicle=vehicle)]
