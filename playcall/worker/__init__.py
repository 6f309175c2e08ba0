"""The worker process and its wiring."""
