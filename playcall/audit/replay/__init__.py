"""Derives a stored conversation again, and checks it against its journal."""
