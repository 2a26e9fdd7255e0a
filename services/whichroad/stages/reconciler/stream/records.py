"""What goes into the kernel, and all the memory that it works in."""

from whichroad.stages.reconciler.compiled import Int16, Record, UInt8, UInt64
from whichroad.stages.reconciler.emit.output import Output, Span
from whichroad.stages.reconciler.emit.records import Cursor, Path
from whichroad.stages.reconciler.hmm.records import Beam, Expansion, Window
from whichroad.stages.reconciler.model.records import Sample
from whichroad.stages.reconciler.model.weights import Weights

NEVER = -(2**62)  # as a time
USABLE = 255  # as an event's status


class Event(Record):
    """An observation, with what is wrong with it if anything is."""

    sample: Sample
    vehicle: int  # its number in the batch
    received_ms: int
    model: UInt64
    kind: UInt8
    status: UInt8


class Vehicle(Record, packed=True):
    """The head of a vehicle's stored state. Every version starts with the first two fields."""

    version: UInt8  # 0 once the state is to be deleted
    due_ms: int  # when a tick has work to do; ticks read no further
    received_ms: int
    quiet_ticks: UInt8  # how many have had work to do since then
    map: UInt64
    model: UInt64
    revision: int
    tried_ms: int  # the last sample that an attempt to settle has rested on; no older one can be taken
    published_ms: int  # the end of the tail that a tick published
    examined: Int16  # so many leading samples have been considered for such an attempt
    cursor: Cursor


class Workspace(Record):
    """Only the stream layer sees it whole. The layers below are given the parts that they need."""

    weights: Weights
    map: UInt64
    quiet_ms: int
    is_loaded: bool  # the next batch's first vehicle is still here from the last, with all of its lattice
    vehicle: Vehicle
    heading: Span  # the fields that all of the vehicle's next spans share
    kept_cursor: Cursor  # while a tail is published
    last_beam: Beam  # on its way to or from the stored state
    window: Window
    expansion: Expansion
    path: Path
    out: Output
