"""Scratch records. Nothing here outlives a vehicle's turn, and no result depends on what is left in them."""

from whichroad.stages.reconciler.compiled import record
from whichroad.stages.reconciler.emit.output import OUTPUT
from whichroad.stages.reconciler.model.records import (
    BEAM,
    BEAM_WIDTH,
    CURSOR,
    GAP,
    HYPOTHESIS,
    PLACE,
    SAMPLE,
    VEHICLE,
    WINDOW_ROOM,
)
from whichroad.stages.reconciler.model.weights import WEIGHTS

MAX_CANDIDATES = 256
MAX_LABELS = 60_000
MAX_TRANSITIONS = 2048
MAX_ARCS = 4 * BEAM_WIDTH
MAX_STEPS = 2048
MAX_PIECES = 16_384
RING = 128

# A slot is a place in the next beam: two for each candidate road, and these.
OFF_ROAD_SLOT = 0
HELD_SLOT = 1
FIRST_ROAD_SLOT = 2

# How an arc gets from one hypothesis to the next.
DRIVE, U_TURN, STAND, HOLD, CROSS, LEAP, SKIP = range(7)


ARC = record(cost="f4", camera="f4", step="i4", source="i1", target="i1", kind="u1")
STEP = record(edge="i4", before="i4")  # the arcs' paths form a tree
COLUMN = record(
    beam=BEAM,
    arc_count="i4",
    step_count="i4",
    is_gap="?",
    saw_tunnel="?",
    arcs=(ARC, MAX_ARCS),
    steps=(STEP, MAX_STEPS),
)

# Samples in time order, and the lattice over them. The lattice follows from `origin` and the samples,
# so it can be dropped between batches and built again.
WINDOW = record(
    count="i8",
    shift="i8",  # of the ring of columns
    whole="i8",  # so many leading samples have their columns, with arcs
    reached="i8",  # the last fix among so many leading samples has its beam
    origin=BEAM,  # of sample 0, or only a profile if it holds no hypothesis
    cursor=CURSOR,
    samples=(SAMPLE, WINDOW_ROOM + 2),
    columns=(COLUMN, RING),
)

# From one fix to the next. Metres are east and north of the new fix.
LEG = record(
    lat="i8",
    lon="i8",
    east_scale="f8",
    north_scale="f8",
    seconds="f8",
    radius_m="f8",
    only_edge="i8",
    extra_variance="f8",
    usual_variance="f8",
    learning_rate="f8",
    speed_mps="f8",  # NaN if not given, as are the next three
    mean_speed_mps="f8",
    heading_east="f8",
    heading_north="f8",
    between_nats=("f8", 8),  # the camera's cost of each look of road, on the way
    arrival_nats=("f8", 8),  # and at the fix
    booth_nats="f8",
    exit_nats="f8",
    jam="f8",  # from 0 to 1
    highway_views="f8",
    highway_mean="f8",
    best="f8",
    best_gps="f8",
)
# The hypothesis being extended.
SOURCE = record(
    index="i8",
    hypothesis=HYPOTHESIS,
    seconds="f8",
    east_m="f8",
    north_m="f8",
    chord_m="f8",
    error_east_m="f8",  # the GPS error that it expects
    error_north_m="f8",
    doubt_east="f8",
    doubt_north="f8",
    fresh="f8",  # the share of the error's variance that is new
    slack_m="f8",
    detour_m="f8",
)
CANDIDATE = record(
    road="i8",
    point="i8",
    share="f8",
    distance2="f8",
    offset_m="f8",
    east_m="f8",
    north_m="f8",
    to_east="f8",
    to_north="f8",
)
# A route as far as the start of an edge.
LABEL = record(
    edge="i4", before="i4", step="i4", flags="i4", metres="f4", seconds="f4", nats="f4", seen="f4", u_turn="?"
)
QUEUED = record(key="f4", label="i4")
TRANSITION = record(cost="f4", camera="f4", label="i4", slot="i2", source="i1", kind="u1")
SLOT = record(hypothesis=HYPOTHESIS, propose="i4", gps_transition="i4", rank="i4")
# One for each edge of the map. Stamps rise for ever, so that nothing has to be cleared.
MARK = record(search="i8", leg="i8", key="f4", label="i4", least=("f4", 2))
ROAD_MARK = record(leg="i8", candidate="i8")

# The decoder's view of one sample. Costs are with the camera and without it.
VERDICT = record(
    forward=("f8", (2, BEAM_WIDTH)),
    backward=("f8", (2, BEAM_WIDTH)),
    arcs=("i8", (2, BEAM_WIDTH)),  # the best into each hypothesis
    chosen=("i8", 2),
    rival="i8",
    margin="f8",
    p_motorway="f8",
    along_m="f8",
    ceiling_m="f8",
    placed="?",
    skipped="?",
    overridden="?",  # GPS alone would have taken another road
    traced="i8",  # the runner-up route's hypothesis
    piece="i8",
    place=PLACE,  # on the path
)
# A run along one edge, or a straight line off the roads.
PIECE = record(edge="i8", start_m="f8", along_m="f8", lat="i8", lon="i8", end_lat="i8", end_lon="i8")
# The stretch being drawn.
PEN = record(open="?", edge="i8", doubt="f8", first_rival="i8", last_rival="i8")

WORK = record(
    weights=WEIGHTS,
    map="u8",
    quiet_ms="i8",
    vehicle_number="i8",
    vehicle=VEHICLE,
    leg_stamp="i8",
    search_stamp="i8",
    candidate_count="i8",
    label_count="i8",
    queue_count="i8",
    transition_count="i8",
    piece_count="i8",
    first_placed="i8",  # the samples at which the path starts and ends
    last_placed="i8",
    leg=LEG,
    source=SOURCE,
    trial=HYPOTHESIS,
    pen=PEN,
    kept_cursor=CURSOR,
    last_beam=BEAM,
    anchor=SAMPLE,
    gap=GAP,
    late_changed="?",
    live=WINDOW,
    late=WINDOW,
    candidates=(CANDIDATE, MAX_CANDIDATES),
    slots=(SLOT, FIRST_ROAD_SLOT + 2 * MAX_CANDIDATES),
    ranked=("i8", BEAM_WIDTH + 1),
    transitions=(TRANSITION, MAX_TRANSITIONS),
    labels=(LABEL, MAX_LABELS),
    queue=(QUEUED, MAX_LABELS + 1),
    verdicts=(VERDICT, WINDOW_ROOM + 2),
    path=("i4", MAX_STEPS),
    pieces=(PIECE, MAX_PIECES + 1),
    out=OUTPUT,
)
