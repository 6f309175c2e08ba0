"""Saves a stored conversation as a scenario or an example."""
