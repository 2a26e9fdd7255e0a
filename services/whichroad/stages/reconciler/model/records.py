"""What the model reasons about. Positions are in units of 1e-7 degrees, and costs in nats.

The packed records are part of a vehicle's stored state: changing one needs a new version in `stream.state`.
"""

from typing import Annotated

from whichroad.stages.reconciler.compiled import Float32, Int8, Int32, Record, UInt8, UInt16

NO_FIX = -(2**31)  # as a latitude
OFF_ROAD = -1  # as an edge

SPEED_STEP_MPS = 0.01
NO_SPEED = 2**16 - 1
UNTIMED_SPEED = NO_SPEED - 1  # for `observations.UNTIMED`; real speeds are below it
HEADING_STEP_DEG = 1.5
NO_HEADING = 2**8 - 1
VIEW_STEP_NATS = 1 / 16
PACE_STEP = 0.02
DOUBT_STEPS = 127
RECENT_FIXES = 5
LOOKS = 8  # the combinations of the flags in `camera.LOOK`


class Sample(Record, packed=True):
    """An observation as the matcher keeps it: a fix, a view, or both."""

    time_ms: int
    lat: Int32
    lon: Int32
    provisional_edge: Int32  # the answer that was given when it came
    speed: UInt16  # in SPEED_STEP_MPS
    accuracy_m: UInt16  # 0 if not given
    heading: UInt8  # in HEADING_STEP_DEG
    scene: UInt8  # an index into SCENE_LABELS
    # Log-odds in VIEW_STEP_NATS: of the scene against an ordinary one, of a highway against a road or a
    # settlement, and of a tunnel against open sky.
    certainty: UInt8
    highway: Int8
    tunnel: Int8
    view_digest: UInt8  # tells a repeated descriptor; 0 if there is none
    is_listed: bool  # False for a view whose row was set aside for its position, and so is listed there
    is_weighed: bool  # it has a column in the lattice


class Hypothesis(Record, packed=True):
    """A state of the hidden Markov model: where the vehicle is, what it is doing, and how its GPS errs."""

    edge: Int32
    offset_m: Float32  # from the edge's start
    lat: Int32  # the fix less this position is the estimate of the GPS error
    lon: Int32
    cost: Float32  # of the best path to it, above that of the best hypothesis
    gps_cost: Float32  # the same, as if there were no camera
    variance: Float32  # of the GPS error on each axis, in square metres
    doubt_east: Int8  # the part of the error that the road has not revealed, in DOUBT_STEPS of sigma
    doubt_north: Int8
    pace: UInt8  # free-flow time over the time taken, smoothed, in PACE_STEP
    still_s: Float32  # how long it has stood; 0 while it moves
    idle_s: Float32  # how long it has stood or crept, which is how long its receiver may have been frozen
    rest_lat: Int32  # the mean of the fixes while it stands
    rest_lon: Int32
    held_s: Float32  # the age of the position, where later fixes were taken for outliers
    suspicion: Float32  # rises by 1 with each run of outliers, and fades with each believed fix
    outlier_digest: Int32  # of the last outlier's position


class CameraProfile(Record, packed=True):
    state: UInt8  # a `Camera`
    digest: UInt8  # of the last view
    repeats: UInt8  # of that view
    unseen_s: Float32  # since the last view
    unchanged_s: Float32
    unknown_s: Float32
    shadow_s: Float32  # how much longer GPS will be poor, after a tunnel or an overpass
    # The log-odds of "highway" that it gave where GPS alone was sure: on other roads, and on motorways.
    views: Annotated[list[Float32], 2]
    view_mean: Annotated[list[Float32], 2]
    view_variance: Float32
    earned_nats: Float32  # what those views have added to the log-odds that it shows the road at all
    last_highway: Float32  # the log-odds of "highway" in the last view


class Profile(Record, packed=True):
    """What is known of the vehicle and its devices, whichever road it is on."""

    fix: Sample  # the last that was weighed
    variance: Float32  # of the GPS error, as the best hypothesis has it
    fixes: Float32  # how many that estimate is worth
    interval_s: Float32  # between weighed fixes, as a rule; 0 until known
    speed_ratio: Float32  # the speed that the fixes show over the speed reported; 0 until known
    recent: Annotated[list[Int32], RECENT_FIXES]  # digests of the last positions weighed, newest first
    repeated_s: Float32  # how long the receiver has given exactly one position
    has_moved: bool  # it has given a second position, which bears out the first
    camera: CameraProfile


class ViewCosts(Record):
    """What the views of one leg hold against each kind of road."""

    between_nats: Annotated[list[float], LOOKS]  # for each look of road on the way
    arrival_nats: Annotated[list[float], LOOKS]  # and at the fix
    booth_nats: float  # against a route that passes no toll booth
    exit_nats: float  # against one that passes no tunnel
    jam: float  # from 0 to 1: how far dense traffic excuses slowness
    highway_views: float  # how many independent views lie near the fix
    highway_mean: float  # and their log-odds of "highway"
    saw_tunnel: bool


class Leg(Record):
    """From one weighed fix to the next, as every hypothesis sees it. Metres are from the new fix."""

    lat: int
    lon: int
    east_scale: float  # metres in a unit of longitude
    north_scale: float
    seconds: float
    previous_east_m: float  # where the fix before lies
    previous_north_m: float
    step_m: float  # and how far
    is_repeat: bool  # the position is exactly that of the fix before
    digest: int  # of the position
    persistence: float  # the correlation of this fix's error with the last
    evidence: float  # from 0 to 1: how much this fix counts, given how soon it follows
    extra_variance: float  # beyond the vehicle's usual, by the receiver's word or the camera's
    usual_variance: float  # of the error that the last does not predict; emissions are relative to it
    learning_rate: float  # of the variance
    radius_m: float  # in which roads are candidates
    speed_mps: float  # NaN if not given or not believed, as are the next three
    mean_speed_mps: float  # of this fix and the last
    heading_east: float
    heading_north: float
    views: ViewCosts


class Source(Record):
    """The hypothesis that is being extended to the new fix. Metres are from that fix."""

    index: int  # in its beam
    hypothesis: Hypothesis
    seconds: float  # that it has had to get here
    east_m: float
    north_m: float
    chord_m: float  # the straight line to the fix
    error_east_m: float  # the GPS error that it expects
    error_north_m: float
    doubt_east: float  # in sigmas
    doubt_north: float
    fresh: float  # the share of the error's variance that is new
    slack_m: float  # how far GPS error may seem to move it along its road
    detour_m: float  # the detour that costs one nat
    entry_nats: float  # paid by every transition from it
    is_thawed: bool  # its idling is taken for a frozen receiver, so `seconds` includes it
    is_gap: bool  # fixes are missing between it and the new one


class Candidate(Record):
    """The point of a road that is nearest to the fix."""

    road: int
    point: int  # the first of its segment
    share: float  # of the way along that segment
    distance2: float
    offset_m: float  # from the road's start
    east_m: float  # from the fix
    north_m: float
    to_east: float  # the road's direction
    to_north: float
