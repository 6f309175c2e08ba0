"""Unit tests stay quick because they start no server, browser or process."""

from pathlib import Path

SERVERS = {"temporal_address", "postgres", "browser", "cli"}
"""Other fixtures, such as `engine`, are built on these."""


def test_no_unit_test_asks_for_a_server(request):
    unit = [item for item in request.session.items if item.path.is_relative_to(Path(__file__).parent)]
    asking = [item.nodeid for item in unit if SERVERS & set(item.fixturenames)]
    assert asking == [], "Move these to tests/integration, or write them with tests/support/talk.py."
