"""What each explanation of the fixes and views costs. docs/matcher.md gives the formulas."""
