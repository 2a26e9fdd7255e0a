"""Alembic scripts for the log of `serve`. They become SQL before they run, so they cannot read rows."""
