"""Routes stored, queried and shown."""
