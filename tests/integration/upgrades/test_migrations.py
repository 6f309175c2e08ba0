"""After 0.1.0 migrations only add, so that old and new processes can share a database."""

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, inspect, text

from playcall.core.errors import SetupError
from playcall.store import schema
from playcall.store.store import Store

RELEASED = 10
ADVICE = "A process of the release before still uses this database. See docs/design/upgrades.md."


def migrate_to(file, revision):
    """Gives each column, with what a process that writes to it relies on, and the unique indexes."""
    database = create_engine(f"sqlite:///{file}")
    with database.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(schema.MIGRATIONS))
        command.upgrade(config, f"{revision:04}")
        columns = {
            (table, column["name"]): (str(column["type"]), column["nullable"], column["default"])
            for (_, table), found in inspect(connection).get_multi_columns().items()
            for column in found
        }
        unique = set(
            connection.execute(
                text("SELECT tbl_name, name FROM sqlite_master WHERE sql LIKE 'CREATE UNIQUE%'")
            )
        )
    database.dispose()
    return columns, unique


@pytest.mark.parametrize("revision", range(RELEASED + 1, int(schema.latest()) + 1))
def test_a_migration_only_adds(tmp_path, revision):
    (before, unique_before), (after, unique_after) = (
        migrate_to(tmp_path / "a.db", n) for n in (revision - 1, revision)
    )
    old_tables = {table for table, _ in before}
    assert {place: after.get(place) for place in before} == before, ADVICE
    added = {
        place: column for place, column in after.items() if place not in before and place[0] in old_tables
    }
    assert [
        place for place, (_, nullable, default) in added.items() if not nullable and default is None
    ] == [], ADVICE
    assert [index for index in unique_after - unique_before if index[0] in old_tables] == [], ADVICE


async def test_opening_changes_no_schema_and_takes_a_newer_one(tmp_path):
    file = tmp_path / "a.db"
    with pytest.raises(SetupError, match=r"is empty. Run `playcall migrate`"):
        await Store.open(file, migrate=False).__aenter__()
    migrate_to(file, RELEASED)
    with pytest.raises(SetupError, match=r"has schema 0010.*Run `playcall migrate`"):
        await Store.open(file, migrate=False).__aenter__()

    async with Store.open(file, migrate=True) as store:
        await store.write(lambda tx: tx.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    async with Store.open(file, migrate=False) as store:
        assert await store.read(lambda tx: schema.revision(tx.connection)) == "9999"
