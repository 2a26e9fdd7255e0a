"""The lattice, and the scratch space in which each of its columns is built.

Kernels cannot grow a buffer. One that fills up is counted in `Overflows`.
"""

from typing import Annotated

from whichroad.stages.reconciler.compiled import Float32, Int8, Int16, Int32, Record, UInt8
from whichroad.stages.reconciler.model.records import Candidate, Hypothesis, Leg, Profile, Sample, Source

BEAM_WIDTH = 20
MAX_SAMPLES = 2048
MAX_COLUMNS = 128
MAX_CANDIDATES = 256
MAX_LABELS = 60_000
MAX_PROPOSALS = 2048
MAX_TRANSITIONS = BEAM_WIDTH**2
MAX_STEPS = 4096

NO_CANDIDATE = NO_COLUMN = NO_STEP = NO_LABEL = -1

# The kinds of transition.
DRIVE = 0  # along a route
U_TURN = 1  # along a route that starts by turning round
STAND = 2
HOLD = 3  # the fix is an outlier
CROSS = 4  # in a straight line, off the roads
LEAP = 5  # by a move that nothing drove
RESTART = 6  # every fix before was an outlier

# The decoder runs twice, to tell what the camera decided.
WITH_CAMERA, GPS_ONLY = 0, 1


class Overflows(Record):
    """How often each buffer was too small, so that some explanation went unweighed."""

    candidates: int
    labels: int
    proposals: int
    transitions: int
    steps: int


class Beam(Record, packed=True):
    """The hypotheses that survive a fix, best first."""

    profile: Profile
    count: Int8
    hypotheses: Annotated[list[Hypothesis], BEAM_WIDTH]


class Transition(Record):
    """From a hypothesis of one column to one of the next. Its cost includes the emission there."""

    cost: Float32
    camera_cost: Float32
    free_flow_s: Float32
    step: Int32  # the last of its route; while it is only proposed, the label of the search
    target: Int16  # while it is only proposed, the slot
    source: Int8
    kind: UInt8
    is_gap: bool
    is_thawed: bool


class Step(Record):
    """An edge of a route. The routes of a column share their beginnings, as a tree."""

    edge: Int32
    before: Int32


class Viterbi(Record):
    """The best path to each hypothesis of a column."""

    cost: Annotated[list[float], BEAM_WIDTH]
    transition: Annotated[list[Int16], BEAM_WIDTH]
    chosen: int  # the hypothesis on the best path through the whole window


class Column(Record):
    """The lattice at one weighed fix, and what the decoder last found there."""

    beam: Beam
    transition_count: int
    step_count: int
    saw_tunnel: bool
    forward: Annotated[list[Viterbi], 2]  # WITH_CAMERA and GPS_ONLY
    backward: Annotated[list[float], BEAM_WIDTH]  # the cost from each hypothesis to the window's end
    margin: float  # by which the chosen edge beats every other
    p_motorway: float
    rival: int  # a close runner-up on the other class of road, or -1
    transitions: Annotated[list[Transition], MAX_TRANSITIONS]
    steps: Annotated[list[Step], MAX_STEPS]


class Window(Record):
    """The samples that wait for their final answer, in time order, and the lattice over them.

    The lattice follows from `origin` and the samples. So only its last beam is stored between batches, and
    the rest is built again when it is to be decoded.
    """

    count: int
    built: int  # so many leading samples have their columns
    reached: int  # and for so many, the last column at least has its beam
    origin: Beam  # stands for sample 0 and all before it; with no hypothesis, it holds only a profile
    samples: Annotated[list[Sample], MAX_SAMPLES]
    column_at: Annotated[list[Int16], MAX_SAMPLES]  # that of the last weighed fix at or before each sample
    columns: Annotated[list[Column], MAX_COLUMNS]  # a ring


class Candidates(Record):
    count: int
    leg_stamp: int
    found: Annotated[list[Candidate], MAX_CANDIDATES]


class Label(Record):
    """A route from the source as far as the start of an edge."""

    edge: Int32
    slot: Int32  # of the edge's mark
    before: Int32
    step: Int32  # its copy in the column, once it has one
    passed_flags: Int32  # of all the edges before
    metres: Float32
    free_flow_s: Float32
    nats: Float32  # of turns and roads
    view_nat_m: Float32  # the camera's cost of each edge, times its length
    is_u_turn: bool
    candidate: Int16  # of the edge's road, or NO_CANDIDATE
    left_m: float  # from the edge's end to the fix, in a straight line


class Queued(Record):
    priority: Float32
    label: Int32


class Search(Record):
    level: int  # how much of the network this leg's searches leave out
    label_count: int
    queue_count: int
    labels: Annotated[list[Label], MAX_LABELS]
    queue: Annotated[list[Queued], MAX_LABELS + 1]  # a binary heap, from 1


class Slot(Record):
    """A state that the next beam may hold, with the best proposal that reaches it."""

    hypothesis: Hypothesis
    proposal: Int32
    gps_proposal: Int32
    rank: Int32  # its place in the beam, or -1


# One slot is off the roads, and each candidate has one for each direction. After those, each edge of the last
# beam has one for standing and one for holding.
OFF_ROAD_SLOT = 0
FIRST_ROAD_SLOT = 1


class Proposals(Record):
    count: int
    slot_count: int
    spared_slot: int  # one that is not pruned, or -1
    best: float  # the least cost of a path that believes the fix
    best_held: float  # and of one that does not
    best_gps: float  # of either, with no camera
    slots: Annotated[list[Slot], FIRST_ROAD_SLOT + 2 * (MAX_CANDIDATES + BEAM_WIDTH)]
    ranked: Annotated[list[int], BEAM_WIDTH + 1]
    made: Annotated[list[Transition], MAX_PROPOSALS]


class Expansion(Record):
    """All that is needed to build one column. No result depends on what an earlier column left in it."""

    leg: Leg
    source: Source
    trial: Hypothesis  # the state that is being proposed
    overflows: Overflows
    candidates: Candidates
    proposals: Proposals
    search: Search
