"""Each feature through the interfaces that users call, on a small input and on one ten times larger."""
