"""Verifies, shows, exports and erases journals."""
