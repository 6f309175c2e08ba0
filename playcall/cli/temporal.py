"""The embedded Temporal server: find or install it, start it on loopback, and leave nothing behind."""

import asyncio
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import platformdirs

from playcall.cli.serving import LOOPBACK, listen
from playcall.core.errors import SetupError

START_SECONDS = 60
ATTEMPTS = 3
PACKAGE = "temporalio-cli"

DYNAMIC_SETTINGS = {
    # Without these two, every hop between a workflow and an activity waits about 50 ms.
    "history.transferProcessorMaxPollRPS": "10000",
    "system.enableActivityEagerExecution": "true",
    # One Update over this limit discards the running workflow task, and its model call repeats.
    "history.maxInFlightUpdates": "1000",
    # A closed workflow is deleted only once its close is acknowledged, by default after up to 30 s.
    "history.transferProcessorUpdateAckInterval": '"1s"',
}


@asynccontextmanager
async def temporal_server(database: Path | None) -> AsyncIterator[str]:
    """Yield the address of a server that keeps its state in `database`, or in memory if that is None.

    The server is ended by a kill. It commits before it answers, so that loses nothing, and an orderly
    shutdown would take seconds.
    """
    program = shutil.which("temporal") or await cached_program()
    with ExitStack() as scratch:
        if database is None:
            log = Path(scratch.enter_context(tempfile.TemporaryDirectory(prefix="playcall-")), "temporal.log")
        else:
            log = database.with_suffix(".log")
        # Another program may take one of the server's ports between the choice and the use of it.
        for _ in range(ATTEMPTS):
            with listen() as probe:
                port = probe.getsockname()[1]
            address, creating = f"{LOOPBACK}:{port}", database and _begin_creating(database)
            async with _supervised(command_for(program, port, database), log) as server:
                if await comes_up(address, server):
                    if creating:
                        creating.unlink(missing_ok=True)
                    yield address
                    return
        lines = log.read_text(errors="replace").splitlines()
        cause = [line for line in lines if line.startswith("panic:")] or lines[-5:]
        raise SetupError("\n".join([f"The Temporal server ({program}) did not start:", *cause]))


def command_for(program: str, port: int, database: Path | None) -> list[str]:
    command = [program, "server", "start-dev", "--headless", "--ip", LOOPBACK, "--port", str(port)]
    command += ["--disable-config-file", "--disable-config-env"]
    for name, value in DYNAMIC_SETTINGS.items():
        command += ["--dynamic-config-value", f"{name}={value}"]
    if database:
        command += ["--db-filename", str(database.absolute())]
        command += ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "secure_delete=ON"]
    return command


@asynccontextmanager
async def _supervised(command: list[str], log: Path) -> AsyncIterator[asyncio.subprocess.Process]:
    """In a session of its own the server misses Ctrl-C, and so outlasts the worker's orderly shutdown."""
    with log.open("wb") as output:
        supervisor = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")), *command),
            stdin=asyncio.subprocess.PIPE,
            stdout=output,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
    assert supervisor.stdin is not None
    try:
        yield supervisor
    finally:
        supervisor.stdin.close()
        await supervisor.wait()


def _begin_creating(database: Path) -> Path:
    """The server cannot open a database that it was killed while creating, so a marker tells us to start over."""
    marker = database.with_suffix(".creating")
    if marker.exists() or not database.exists():
        marker.touch()
        for suffix in ("", "-wal", "-shm", "-journal"):
            Path(f"{database}{suffix}").unlink(missing_ok=True)
    return marker


async def comes_up(address: str, server: asyncio.subprocess.Process) -> bool:
    """Wait until the server has its namespace, which is a little after it opens its port."""
    from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
    from temporalio.service import ConnectConfig, RPCError, ServiceClient

    request = DescribeNamespaceRequest(namespace="default")
    with suppress(TimeoutError):
        async with asyncio.timeout(START_SECONDS):
            while server.returncode is None:
                with suppress(RuntimeError, RPCError):
                    client = await ServiceClient.connect(ConnectConfig(address))
                    await client.workflow_service.describe_namespace(request)
                    return True
                await asyncio.sleep(0.02)
    return False


async def cached_program() -> str:
    prefix = platformdirs.user_cache_path("playcall") / "temporal"
    if not prefix.exists():
        await install(
            PACKAGE, prefix, "Put `temporal` on PATH, or name a running server with --temporal HOST:PORT."
        )
    program = shutil.which("temporal", path=prefix / "bin")
    if program is None:
        raise SetupError(f"{prefix} holds no Temporal server. Delete that folder to have it installed again.")
    return program


async def install(package: str, prefix: Path, remedy: str) -> None:
    """Install beside `prefix` and rename, so that nobody sees half an installation."""
    import rattler

    print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=prefix.parent, prefix="installing-") as folder:
            staged, downloads = Path(folder, "prefix"), Path(folder, "downloads")
            records = await rattler.solve(
                ["conda-forge"],
                [package],
                gateway=rattler.Gateway(cache_dir=downloads),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(
                records, staged, cache_dir=downloads, show_progress=False, alternative_target_prefix=prefix
            )
            staged.rename(prefix)
    except Exception as error:  # rattler's errors share no base class
        if not prefix.exists():  # otherwise another process got there first
            raise SetupError(f"Could not install {package} from conda-forge: {error}\n{remedy}") from error
