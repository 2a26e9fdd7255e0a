"""The records that a vehicle keeps from one batch to the next. Changing one changes VERSION."""

import numpy as np

VERSION = 1

NO_FIX = -(2**31)  # as a latitude
NEVER = -(2**62)  # as a time
NOT_GIVEN = 255  # as a speed or heading
ANCHOR = 255  # as a scene: the sample is a point of a finished route that a late block must meet

OFF_ROAD = -1
ANY_EDGE = -2  # an anchor made on another map
UNLISTED = -3  # a view whose row was set aside for its position

BEAM_WIDTH = 20
REORDER_SAMPLES = 16
WINDOW_SAMPLES = 66
WINDOW_ROOM = WINDOW_SAMPLES + REORDER_SAMPLES
LATE_SAMPLES = 24
MAX_GAPS = 8
HORIZON_MS = 24 * 3_600_000

SPEED_STEP_MPS = 0.25
HEADING_STEP_DEG = 1.5
VIEW_STEP_NATS = 1 / 16

SAMPLE = np.dtype(
    [
        ("time_ms", "i8"),
        ("lat", "i4"),
        ("lon", "i4"),
        ("edge", "i4"),  # the provisional answer
        ("speed", "u1"),
        ("heading", "u1"),
        ("accuracy_m", "u1"),  # 0 if not given
        ("scene", "u1"),
        ("certainty", "u1"),  # log-odds of the scene against an ordinary one
        ("highway", "i1"),  # log-odds against a road or settlement
        ("tunnel", "i1"),  # log-odds against open sky
        ("digest", "u1"),  # of the descriptor, or 0
    ]
)

# One explanation of the drive so far. The fix less its position is its estimate of the GPS error.
HYPOTHESIS = np.dtype(
    [
        ("edge", "i4"),
        ("offset_m", "f4"),
        ("lat", "i4"),
        ("lon", "i4"),
        ("cost", "f4"),
        ("gps_cost", "f4"),  # as if there were no camera
        ("variance", "f4"),  # of the GPS error on each axis, in square metres
        ("doubt_east", "i1"),  # the part of the error that the road has not revealed, in 127ths of sigma
        ("doubt_north", "i1"),
        ("pace", "u1"),  # in hundredths
        ("held_s", "u1"),  # the age of the position, where later fixes were taken for outliers
    ]
)

# What is known of the vehicle, whichever road it is on.
PROFILE = np.dtype(
    [
        ("variance", "f4"),
        ("fixes", "f4"),
        ("interval_s", "f4"),
        ("rest_lat", "i4"),
        ("rest_lon", "i4"),
        ("rest_fixes", "f4"),
        ("rest_s", "f4"),
        ("away_s", "f4"),
        ("shadow_s", "f4"),  # how much longer GPS will be poor
        ("unseen_s", "f4"),  # since the last view
        ("unchanged_s", "f4"),
        ("unknown_s", "f4"),
        ("views", "f4", (2,)),  # on other roads and on motorways, where GPS was sure
        ("view_mean", "f4", (2,)),
        ("view_variance", "f4"),
        ("digest", "u1"),
        ("repeats", "u1"),
        ("camera", "u1"),
        ("parked", "?"),
        ("skipped", "u1"),  # fixes since the last one that the lattice weighed
    ]
)
BEAM = np.dtype([("profile", PROFILE), ("count", "i1"), ("hypotheses", HYPOTHESIS, (BEAM_WIDTH,))])

PLACE = np.dtype([("time_ms", "i8"), ("lat", "i4"), ("lon", "i4"), ("edge", "i4")])
# A time with no samples, which a late block may fill. An end with NO_FIX bounds it but joins no route to it.
GAP = np.dtype([("trip", "i8"), ("next_trip", "i8"), ("start", PLACE), ("end", PLACE)])

# Where the final route ends.
CURSOR = np.dtype(
    [
        ("trip", "i8"),
        ("under_way", "?"),  # the window's first sample belongs to `trip`
        ("place", PLACE),
        ("offset_m", "f4"),
        ("hypothesis", "i4"),  # -1 if the route is not joined to the lattice
        ("way", "i4"),  # of the last stretch: -1 off the roads, NO_STRETCH if there is none
    ]
)
NO_STRETCH = -2

VEHICLE = np.dtype(
    [
        ("version", "u1"),
        ("due_ms", "i8"),  # when a tick has work to do; ticks read this and no more
        ("received_ms", "i8"),
        ("unpublished", "?"),
        ("map", "u8"),
        ("model", "u8"),
        ("revision", "i8"),
        ("settled_ms", "i8"),  # all before this is final
        ("tried_ms", "i8"),
        ("published_ms", "i8"),  # the end of the tail that a tick published
        ("late_trips", "i8", (2,)),  # on either side of the gap being filled
        ("examined", "i1"),
        ("gap_count", "i1"),
        ("gaps", GAP, (MAX_GAPS,)),  # last, so that the unused ones need no room in a checkpoint
    ]
)
