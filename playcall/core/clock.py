"""Durations as the journal keeps them."""

import time


def milliseconds_since(start: float) -> int:
    return round((time.monotonic() - start) * 1000)
