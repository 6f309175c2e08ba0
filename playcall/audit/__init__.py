"""Verifies, exports and replays journals, and runs scenario tests."""
