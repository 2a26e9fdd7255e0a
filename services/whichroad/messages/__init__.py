"""The records that stages exchange, and their msgpack form."""
