"""Joins GPS with scenes on a map. docs/matching.md explains the model."""

from whichroad.stages.reconciler.stage import Reconciler

__all__ = ["Reconciler"]
