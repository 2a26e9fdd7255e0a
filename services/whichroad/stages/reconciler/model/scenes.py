"""What the classifier's scores say about the road, as log-odds in nats. 0 stands for no evidence."""

import numpy as np

from whichroad.messages.observations import NO_SCORE, SCENES, SCORE_UNITS_PER_NAT
from whichroad.messages.table import Column

_HIGHWAY, _TUNNEL = SCENES.index("highway"), SCENES.index("tunnel")
_LOCAL = [SCENES.index("road"), SCENES.index("settlement")]
_ORDINARY = [_HIGHWAY, *_LOCAL]
_ON_ANY_ROAD = [k for k in range(len(SCENES)) if k not in _ORDINARY]
_OPEN_SKY = [*_ORDINARY, SCENES.index("dense_traffic")]
_SHARE_ON_ANY_ROAD = 0.25  # a tunnel or a jam hides the road, so it weighs on both sides
_FLOOR = 1e-6


def _likelihoods(scores: Column) -> Column:
    return np.where(scores == NO_SCORE, 0, np.exp(scores / SCORE_UNITS_PER_NAT) + _FLOOR)


def _log_ratio(likelihood: Column, against: Column, shared: Column | float = 0.0) -> Column:
    known = (likelihood > 0) & (against > 0)
    return np.log(np.divide(likelihood + shared, against + shared, out=np.ones(len(known)), where=known))


def highway_odds(scores: Column) -> Column:
    """Of a highway against a road or a settlement."""
    seen = _likelihoods(scores)
    local = seen[:, _LOCAL].sum(axis=1) / np.maximum((seen[:, _LOCAL] > 0).sum(axis=1), 1)
    return _log_ratio(seen[:, _HIGHWAY], local, _SHARE_ON_ANY_ROAD * seen[:, _ON_ANY_ROAD].sum(axis=1))


def tunnel_odds(scores: Column) -> Column:
    """Of a tunnel against open sky."""
    seen = _likelihoods(scores)
    return _log_ratio(seen[:, _TUNNEL], seen[:, _OPEN_SKY].max(axis=1))


def certainty(scores: Column) -> Column:
    """Of the likeliest scene against an ordinary one."""
    seen = _likelihoods(scores)
    return _log_ratio(seen.max(axis=1), seen[:, _ORDINARY].max(axis=1))
