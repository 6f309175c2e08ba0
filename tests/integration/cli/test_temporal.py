import pytest

from playcall.cli.temporal import temporal_server
from playcall.core.errors import SetupError
from playcall.temporal.connection import connect_temporal


async def test_a_database_whose_creation_was_cut_short_is_made_again(tmp_path):
    (tmp_path / "temporal.db").touch()
    (tmp_path / "temporal.creating").touch()
    async with temporal_server(tmp_path / "temporal.db") as address:
        assert (await (await connect_temporal(address)).count_workflows()).count == 0
    assert not (tmp_path / "temporal.creating").exists()


async def test_a_damaged_database_is_reported_and_kept(tmp_path):
    database = tmp_path / "temporal.db"
    database.write_text("not a database" * 100)
    with pytest.raises(SetupError, match=r"(?s)did not start.*not a database"):
        async with temporal_server(database):
            pass
    assert database.read_text() == "not a database" * 100


async def test_a_server_on_the_path_comes_first(tmp_path, monkeypatch):
    program = tmp_path / "temporal"
    program.write_text("#!/bin/sh\necho from the path\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match="from the path"):
        async with temporal_server(None):
            pass
