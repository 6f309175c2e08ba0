"""Reads an agent folder, checks it and builds a release from it."""
