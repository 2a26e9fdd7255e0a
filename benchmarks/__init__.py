"""Measurements against peers and baselines. Run one as `python -m benchmarks.NAME`."""
