"""Maps drawn in text, written as real .osm files, and drives on them.

    town = AsciiMap(
        tmp_path,
        '''
        A-------B-------C
                D---1---E
        ''',
        {"ABC": MOTORWAY, "BDE": {"highway": "residential"}},
    )
    track = town.drive("ABD1", vehicle="van", every_s=5)
    routes = Reconciler(town.open())(track, {}).output
    assert town.ways_of(routes.stretches.way_id) == ["ABC", "BDE"]

Letters and digits are places; other characters are decoration. A way is named by its places.
"""

from pathlib import Path
from xml.sax.saxutils import quoteattr

import numpy as np

from whichroad.messages.observations import SCENES, SCORE_UNITS_PER_NAT, Kind, Observations, View
from whichroad.roads import open_map
from whichroad.roads.geodesy import UNITS_PER_DEGREE, metres_per_unit

START_MS = 1_700_000_000_000
MOTORWAY = {"highway": "motorway"}
RAMP = {"highway": "motorway_link", "oneway": "yes"}
STREET = {"highway": "secondary"}


class AsciiMap:
    def __init__(
        self, folder, drawing, ways, *, cell_m=(50, 50), nodes=None, restrictions=(), origin=(45.8, 16.0)
    ):
        """`cell_m` is a character's width and height. `nodes` has the tags of places.

        A restriction is (kind, from way, via, to way), where the via is a place or a list of ways.
        """
        self.origin = origin
        self.places = {
            mark: np.array([column * cell_m[0], -row * cell_m[1]], float)
            for row, line in enumerate(drawing.splitlines())
            for column, mark in enumerate(line)
            if mark.isalnum()
        }
        self.way_ids = {name: 100 + k for k, name in enumerate(ways)}
        lines = ['<?xml version="1.0" encoding="UTF-8"?>', '<osm version="0.6">']
        for mark, place in self.places.items():
            lat, lon = self.degrees(place)
            tags = _tags((nodes or {}).get(mark, {}))
            lines.append(f'<node id="{ord(mark)}" lat="{lat:.7f}" lon="{lon:.7f}">{tags}</node>')
        for name, tags in ways.items():
            refs = "".join(f'<nd ref="{ord(mark)}"/>' for mark in name)
            lines.append(f'<way id="{self.way_ids[name]}">{refs}{_tags({"name": name} | tags)}</way>')
        for k, (kind, source, via, target) in enumerate(restrictions, 1):
            vias = [("node", ord(via))] if isinstance(via, str) else [("way", self.way_ids[it]) for it in via]
            members = "".join(f'<member type="{what}" ref="{ref}" role="via"/>' for what, ref in vias)
            lines.append(
                f'<relation id="{k}"><member type="way" ref="{self.way_ids[source]}" role="from"/>'
                f'{members}<member type="way" ref="{self.way_ids[target]}" role="to"/>'
                f"{_tags({'type': 'restriction', 'restriction': kind})}</relation>"
            )
        self.path = Path(folder) / "map.osm"
        self.path.write_text("\n".join([*lines, "</osm>\n"]), encoding="utf-8")

    def open(self):
        return open_map(self.path)

    def degrees(self, metres):
        """Latitude and longitude of (..., 2) metres east and north."""
        east, north = np.array(metres_per_unit(self.origin[0] * UNITS_PER_DEGREE)) * UNITS_PER_DEGREE
        return self.origin[0] + metres[..., 1] / north, self.origin[1] + metres[..., 0] / east

    def length_m(self, places):
        return float(self._along(places)[1][-1])

    def drive(
        self,
        places,
        vehicle="van",
        *,
        speed_mps=14.0,
        every_s=5.0,
        start_ms=START_MS,
        noise_m=0.0,
        shift_m=(0.0, 0.0),
        seed=0,
        scene=None,
        end=True,
    ):
        """Fixes in straight lines through `places`, from the first to the last, then an END row."""
        corners, along = self._along(places)
        metres = np.minimum(
            np.arange(0, along[-1] + speed_mps * every_s - 1e-6, speed_mps * every_s), along[-1]
        )
        true = np.column_stack([np.interp(metres, along, corners[:, axis]) for axis in (0, 1)])
        lat, lon = self.degrees(true + shift_m + np.random.default_rng(seed).normal(0, noise_m, true.shape))
        time_ms = start_ms + np.rint(np.arange(len(metres)) * every_s * 1000).astype(np.int64)
        track = Observations.of(
            len(metres),
            vehicle=vehicle,
            time_ms=time_ms,
            received_ms=time_ms,
            lat=lat.round(7),
            lon=lon.round(7),
        )
        track = seeing(track, scene) if scene else track
        return ended(track) if end else track

    def ways_of(self, way_ids):
        """Names of the ways, with repeats dropped and "-" for no way."""
        name = {way_id: name for name, way_id in self.way_ids.items()} | {0: "-"}
        ids = np.asarray(way_ids).tolist()
        return [name[way_id] for k, way_id in enumerate(ids) if not k or way_id != ids[k - 1]]

    def _along(self, places):
        corners = np.array([self.places[mark] for mark in places])
        return corners, np.append(0, np.cumsum(np.hypot(*np.diff(corners, axis=0).T)))


def seeing(track, scene, rows=slice(None), nats=4.0):
    """The track with the camera sure of `scene` in `rows`."""
    view, scores, payload = track.view.copy(), track.scores.copy(), track.payload.copy()
    view[rows] = View.SCENE
    scores[rows] = [0 if name == scene else round(-nats * SCORE_UNITS_PER_NAT) for name in SCENES]
    payload[rows] = [str(time_ms).encode() for time_ms in track.time_ms[rows]]
    return track.with_columns(view=view, scores=scores, payload=payload)


def ended(track):
    time_ms = track.time_ms.max()
    end = Observations.of(1, vehicle=track.vehicle[-1], kind=Kind.END, time_ms=time_ms, received_ms=time_ms)
    return Observations.concat([track, end])


def _tags(tags):
    return "".join(f"<tag k={quoteattr(key)} v={quoteattr(value)}/>" for key, value in tags.items())
