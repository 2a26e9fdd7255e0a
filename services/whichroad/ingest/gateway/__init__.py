"""Observations in over HTTP."""
