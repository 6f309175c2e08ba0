"""The pure state machines, and their versions. Nothing here does I/O or knows of Temporal."""
