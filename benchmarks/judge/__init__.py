"""An independent judge of map matchers: a simulator, scorers and adapters for the peers.

It imports nothing of whichroad, so that a fault in the product cannot hide in its own score. It needs NumPy,
SciPy, osmium and Pillow. Run a script from the repository's root, as `python -m benchmarks.judge.real`.
"""
