"""A real PostgreSQL on loopback, which a test may stop, crash and start again."""

import asyncio
import os
import pwd
import secrets
import shutil
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psycopg

from playcall.cli.serving import LOOPBACK, listen
from playcall.store.store import Store

# The server lasts until the shell reads the name of a signal, or the test's process dies.
_SUPERVISOR = '"$@" & read signal; kill -s "${signal:-QUIT}" $!; wait'
_TEMPLATE = "migrated"


class Postgres:
    def __init__(self, programs, folder, settings):
        self.programs, self.folder, self._settings = programs, folder, settings
        self.log, self.password, self._server = folder / "server.log", secrets.token_hex(8), None
        with listen() as probe:
            self.port = probe.getsockname()[1]
        self._user = {}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid}

    def url(self, name="postgres"):
        return f"postgresql://playcall:{self.password}@{LOOPBACK}:{self.port}/{name}"

    async def database(self, *, empty=False):
        """The URL of a new database. Unless it is `empty` it has the schema already, which saves time."""
        name = f"test_{secrets.token_hex(6)}"
        await self.execute(f"CREATE DATABASE {name} TEMPLATE {'template0' if empty else _TEMPLATE}")
        return self.url(name)

    async def execute(self, statement, url=None):
        async with await psycopg.AsyncConnection.connect(url or self.url(), autocommit=True) as connection:
            cursor = await connection.execute(statement)
            return await cursor.fetchall() if cursor.description else None

    async def run(self, program, *arguments):
        """Run one of PostgreSQL's programs, such as pg_dump, in the server's folder."""
        process = await self._spawn(self.programs / program, *arguments)
        assert await process.wait() == 0, self.log.read_text()[-2000:]

    async def start(self):
        settings = {"listen_addresses": LOOPBACK, "port": self.port, "unix_socket_directories": ""}
        settings |= {"fsync": "off", "max_connections": 200, "shared_buffers": "32MB"} | self._settings
        command = [self.programs / "postgres", "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]
        self._server = await self._spawn("sh", "-c", _SUPERVISOR, "sh", *command)
        with suppress(TimeoutError):
            async with asyncio.timeout(60):
                while True:
                    with suppress(psycopg.OperationalError):
                        return await self.execute("SELECT 1")
                    await asyncio.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text()[-2000:]}")

    async def stop(self, *, crash=False):
        """After a `crash` the server has to recover from its write-ahead log."""
        if server := self._server:
            self._server = None
            await server.communicate(b"QUIT\n" if crash else b"INT\n")

    async def _spawn(self, *command):
        with self.log.open("ab") as log:
            return await asyncio.create_subprocess_exec(
                *command,
                stdin=asyncio.subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                start_new_session=True,
                **self._user,
            )


@asynccontextmanager
async def postgres_server(**settings):
    """`settings` are the server's own, such as `fsync="on"`."""
    programs = await _programs()
    with tempfile.TemporaryDirectory(prefix="playcall-postgres-") as folder:
        server = Postgres(programs, Path(folder), settings)
        (server.folder / "password").write_text(server.password)
        (server.folder / "password").chmod(0o644)
        options = ["--username=playcall", "--pwfile=password", "--auth=password", "--encoding=UTF8"]
        await server.run("initdb", "-D", "data", "--no-sync", "--locale=C", *options)
        try:
            await server.start()
            await server.execute(f"CREATE DATABASE {_TEMPLATE}")
            async with Store.open(server.url(_TEMPLATE), {}, migrate=True):
                pass
            yield server
        finally:
            await server.stop(crash=True)


async def _programs():
    for found in (
        shutil.which("postgres"),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/postgres"))[::-1],
    ):
        if found:
            return Path(found).resolve().parent
    return await from_conda_forge()


async def from_conda_forge():
    """Into the temporary folder, since root's cache is closed to the user that the server runs as."""
    from playcall.cli.temporal import install

    prefix = Path(tempfile.gettempdir(), f"playcall-postgresql-{os.getuid()}")
    if not prefix.exists():
        await install("postgresql", prefix, "Put PostgreSQL's `postgres` on PATH.")
    assert prefix.lstat().st_uid == os.getuid(), f"{prefix} is somebody else's."
    return prefix / "bin"
