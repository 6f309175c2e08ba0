"""Talks to Temporal from outside a workflow: connections, payloads, health and recovery."""
