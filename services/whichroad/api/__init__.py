"""The Python API, for notebooks and scripts."""

from whichroad.api.images import Descriptors, Scenes, classify, describe
from whichroad.api.matching import Match, Matcher, match

__all__ = ["Descriptors", "Match", "Matcher", "Scenes", "classify", "describe", "match"]
