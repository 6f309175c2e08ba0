"""Checks of a whole release. Each problem has a path of keys, which the reader turns into a file and line."""
