"""Checks over a whole release. They name a path of keys; authoring finds the file and line."""
