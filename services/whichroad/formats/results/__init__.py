"""The files that `match`, `export` and `replay` write from the reconciler's output."""

from whichroad.formats.results.options import ResultOptions
from whichroad.formats.results.summary import Summary
from whichroad.formats.results.writer import ResultWriter

__all__ = ["ResultOptions", "ResultWriter", "Summary"]
