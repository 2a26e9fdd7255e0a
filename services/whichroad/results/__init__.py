"""The files that `match`, `export` and `replay` write from the reconciler's output."""

from whichroad.results.options import ResultOptions
from whichroad.results.summary import Summary
from whichroad.results.writer import ResultWriter

__all__ = ["ResultOptions", "ResultWriter", "Summary"]
