"""The observation: the one record that travels from the vehicle to the reconciler."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from whichroad.errors import InputError
from whichroad.messages.table import Column, Rows, Table, column

SCENES = ("highway", "road", "tunnel", "tunnel_exit", "settlement", "overpass", "toll_booth", "dense_traffic")
UNKNOWN_SCENE = "unknown"

# Fixed point, so that a matrix product's last bits, which vary with the batch, cannot change a route.
SCORE_UNITS_PER_NAT = 64
NO_SCORE = -32768

# The payload of an end marker where the input ran out. It makes the route final as any other does, but it
# holds only while it is the vehicle's last observation: the next file may carry the trip on.
END_OF_INPUT = b"input"

# As a speed: none was reported, and none may be worked out, since whichroad made up the fix's time.
UNTIMED = -np.inf

MAX_VEHICLE_BYTES = 128
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def composed(name: str) -> str:
    """Unicode can write "é" as one character or two. Names use the former."""
    return unicodedata.normalize("NFC", name)


def spellings(name: str) -> list[str]:
    """Under which a vehicle may be stored, since release 0.1.0 kept a live sender's name as it came."""
    return sorted({name, composed(name), unicodedata.normalize("NFD", name)})


def check_vehicle(name: str) -> str:
    name = composed(name.strip())
    if not name or _CONTROL_CHARACTER.search(name) or len(name.encode()) > MAX_VEHICLE_BYTES:
        raise InputError(
            f"a vehicle needs a name of 1 to {MAX_VEHICLE_BYTES} bytes with no control character"
        )
    return name


class Kind(IntEnum):
    SAMPLE = 0  # a fix, a view or both
    END = 1  # the vehicle's trip is over: its route becomes final
    TICK = 2  # names no vehicle: the edge's clock reads `received_ms`, so quiet vehicles can be found
    ERASE = 3  # forget all of the vehicle that was received up to `received_ms`
    REPAIR = 4  # `payload` is a message of messages/repairs.py


class View(IntEnum):
    """How far the camera's view has been refined, and so what `payload` holds."""

    NONE = 0
    FRAME = 1  # an encoded image, shrunk by the edge
    FEATURES = 2  # little-endian float32 values
    DESCRIPTOR = 3  # the code
    SCENE = 4  # still the code; `scores` and `model` are set


@dataclass(frozen=True, eq=False)
class Observations(Table):
    """Rows in arrival order. NaN means "not given"; a row with no fix has NaN for `lat` and `lon`."""

    vehicle: Column = column(object, "")
    kind: Column = column(np.uint8, Kind.SAMPLE)
    time_ms: Column = column(np.int64)
    received_ms: Column = column(np.int64)  # the edge's clock; for idleness and latency, never for matching
    lat: Column = column(np.float64, np.nan)
    lon: Column = column(np.float64, np.nan)
    speed_mps: Column = column(np.float32, np.nan)
    heading_deg: Column = column(np.float32, np.nan)
    accuracy_m: Column = column(np.float32, np.nan)
    view: Column = column(np.uint8, View.NONE)
    payload: Column = column(object, None)
    codebook: Column = column(object, "")
    model: Column = column(object, "")
    # Log-probability of each of SCENES with the training prior removed. NO_SCORE stands for a class that
    # the model lacks, and fills the row when there is no scene or it is unknown.
    scores: Column = column(np.int16, NO_SCORE, width=len(SCENES))

    def without_views(self, rows: Rows) -> Self:
        """The same rows with the views of `rows` dropped, so that their fixes travel on."""
        view, payload, codebook = self.view.copy(), self.payload.copy(), self.codebook.copy()
        view[rows], payload[rows], codebook[rows] = View.NONE, None, ""
        return self.with_columns(view=view, payload=payload, codebook=codebook)

    def ends_input(self) -> Column:
        """Which rows are end markers that say only that a file or a recording ended there."""
        return np.asarray((self.kind == Kind.END) & np.not_equal(self.payload, np.array(None)))

    def timed_at(self, time_ms: Column) -> Self:
        """With the times of `row_order.own_times`."""
        is_made_up = (time_ms != self.time_ms) & np.isnan(self.speed_mps)
        return self.with_columns(time_ms=time_ms, speed_mps=np.where(is_made_up, UNTIMED, self.speed_mps))

    def in_time_order(self) -> Self:
        """Of one vehicle. At equal times an end marker comes last, and otherwise the first received leads."""
        return self[np.lexsort((self.received_ms, self.kind, self.time_ms))]

    def scene(self) -> Column:
        """Each row's likeliest scene, as an index into SCENE_LABELS."""
        best = np.where(self.scores.max(axis=1) == NO_SCORE, len(SCENES), self.scores.argmax(axis=1))
        return np.where(self.view == View.SCENE, best, NO_SCENE).astype(np.uint8)


SCENE_LABELS = (*SCENES, UNKNOWN_SCENE, "")
NO_SCENE = SCENE_LABELS.index("")
