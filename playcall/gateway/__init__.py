"""The one Python client that every front end calls."""
