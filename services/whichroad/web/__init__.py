"""Tokens, the HTTP API and the front end."""
