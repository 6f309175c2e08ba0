"""Thin, deterministic Temporal shells around the state machines."""
