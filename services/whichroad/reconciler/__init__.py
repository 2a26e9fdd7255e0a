"""Joins GPS with scenes on a map. docs/matching.md explains the model."""

from whichroad.reconciler.stage import Reconciler
from whichroad.reconciler.turns import ROLLOVER_MS

__all__ = ["ROLLOVER_MS", "Reconciler"]
