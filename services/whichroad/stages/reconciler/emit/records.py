"""The decoded path, and where the final route ends."""

from typing import Annotated

from whichroad.stages.reconciler.compiled import Float32, Int8, Int32, Record
from whichroad.stages.reconciler.hmm.records import MAX_SAMPLES, MAX_STEPS

MAX_PIECES = 32_768

GAP = -2  # as an edge or a way: a straight line across missing fixes, which is otherwise like OFF_ROAD
NO_STRETCH = -3  # as a way
NO_TRIP = -1


class Passage(Record, packed=True):
    """What `tolls.py` remembers of the route. Its edges are negative for none."""

    edge: Int32  # of the last part drawn
    driven_m: Float32  # since the route last began afresh, counted only as far as matters
    before: Int32  # by which it reached a toll point
    after: Int32  # by which it has left that, until it is clear of it


class Cursor(Record, packed=True):
    """The end of the final route, at sample 0 of the window. It is part of a vehicle's stored state."""

    trip: int
    is_emitted: bool  # sample 0 is itself final, and is kept so that the route goes on from it
    has_ended: bool  # an end marker came after it
    hypothesis: Int8  # of the window's origin, or NO_HYPOTHESIS if the route is not joined to the lattice
    edge: Int32
    offset_m: Float32
    lat: Int32
    lon: Int32
    way: Int32  # of the trip's last stretch, as `way_of` gives it
    rest_ms: int  # since when the vehicle has been at much the same place
    shuffled_m: Float32  # and how far it has moved there
    has_stopped: bool  # for long enough that the next drive is a new trip
    passage: Passage


class Piece(Record):
    """A run along one edge, or a straight line. It ends where the next one starts."""

    edge: int
    start_m: float  # from the edge's start
    along_m: float  # from the path's start
    lat: int  # the ends of a straight line
    lon: int
    end_lat: int
    end_lon: int


class Spot(Record):
    """Where a sample lies on the path."""

    is_placed: bool  # by its own fix; the others lie between those by their time
    along_m: float
    ceiling_m: float  # the least `along_m` of the placed samples from here on
    piece: int
    is_overridden: bool  # GPS alone would have taken another road
    doubt: float  # that the leg which ends here took the right roads
    traced: int  # the hypothesis of the runner-up route, while that is drawn


class Pen(Record):
    """The stretch that is being drawn."""

    is_open: bool
    is_gap: bool
    edge: int
    class_doubt_m: float  # its length, weighted by the doubt that it is on the right class of road
    route_doubt_m: float  # and by the doubt that it is on the right road
    first_rival: int  # the samples at which it had a runner-up
    last_rival: int
    toll_row: int  # of the stretch that begins at the toll point being passed


class Path(Record):
    """Scratch space. No result depends on what an earlier path left in it."""

    stamp: int
    piece_count: int
    lost_pieces: int
    first_placed: int
    last_placed: int
    pen: Pen
    spots: Annotated[list[Spot], MAX_SAMPLES]
    route: Annotated[list[Int32], MAX_STEPS]  # the edges of one transition, last first
    pieces: Annotated[list[Piece], MAX_PIECES + 1]
