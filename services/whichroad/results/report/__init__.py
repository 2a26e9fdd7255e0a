"""report.html: one file that shows a set of results with no network."""
