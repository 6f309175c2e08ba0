"""Flows: pages, routes and forms, as pure functions."""
