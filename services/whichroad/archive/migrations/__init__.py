"""Alembic scripts for an existing archive. A new one is made straight from schema.py."""
