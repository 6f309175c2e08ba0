"""Temporal activities: every effect that a workflow asks for."""
