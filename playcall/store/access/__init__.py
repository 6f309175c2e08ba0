"""Credentials, and the sessions and participants that clients name."""
