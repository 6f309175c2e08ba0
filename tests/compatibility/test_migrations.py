"""A database of 0.1.0 migrates to the tables that a new one has, and each migration only adds."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, inspect, text

from playcall.core.errors import SetupError
from playcall.store import schema
from playcall.store.store import Store
from playcall.store.tables import metadata

RELEASED = 10
ADVICE = "A process of the release before still uses this database. See docs/design/upgrades.md."


def released_schema(dialect):
    return (Path(__file__).with_name("schemas") / f"0010.{dialect}.sql").read_text()


@pytest.fixture
def old_file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript(released_schema("sqlite"))
    return tmp_path / "old.db"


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
        query = text("SELECT tbl_name, name FROM sqlite_master WHERE sql LIKE 'CREATE UNIQUE%'")
        unique = set(connection.execute(query))
    database.dispose()
    return columns, unique


@pytest.mark.parametrize("revision", range(RELEASED + 1, int(schema.latest()) + 1))
def test_a_migration_only_adds(old_file, revision):
    before, unique_before = migrate_to(old_file, revision - 1)
    after, unique_after = migrate_to(old_file, revision)
    old_tables = {table for table, _ in before}
    assert {place: after.get(place) for place in before} == before, ADVICE
    for (table, name), (_, nullable, default) in after.items():
        assert (table, name) in before or table not in old_tables or nullable or default is not None, ADVICE
    assert [index for index in unique_after - unique_before if index[0] in old_tables] == [], ADVICE


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"])
async def test_the_migrations_give_the_tables_that_a_new_database_has(old_file, postgres, dialect):
    database = old_file
    if dialect == "postgresql":
        database = await postgres.database(empty=True)
        await postgres.execute(released_schema(dialect), database)
    async with Store.open(database, migrate=True) as store:
        differences = await store.read(
            lambda tx: compare_metadata(MigrationContext.configure(tx.connection), metadata)
        )
    assert differences == [], "Each change to store/tables.py needs a migration in store/migrations/versions."


async def test_opening_changes_no_schema_and_takes_a_newer_one(old_file, tmp_path):
    for file, problem in ((tmp_path / "new.db", "is empty"), (old_file, "has schema 0010")):
        with pytest.raises(SetupError, match=f"{problem}.*Run `playcall migrate`"):
            await Store.open(file).__aenter__()

    async with Store.open(old_file, migrate=True) as store:
        await store.write(lambda tx: tx.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    async with Store.open(old_file) as store:
        assert await store.read(lambda tx: schema.revision(tx.connection)) == "9999"
