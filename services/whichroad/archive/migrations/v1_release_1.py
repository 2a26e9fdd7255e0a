"""The archive as release 0.1.0 made it."""

revision, down_revision = "1", None
