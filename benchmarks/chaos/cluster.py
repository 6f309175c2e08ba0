"""The deployment under test: PostgreSQL, Temporal, two workers and two gateways, all on loopback."""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from benchmarks.chaos.dice import SECRET
from benchmarks.chaos.guards import copy_package
from playcall.authoring.folder import build_release
from playcall.cli import supervisor, temporal
from playcall.cli.serving import LOOPBACK, listen
from playcall.gateway.client import Playcall
from playcall.gateway.dispatch import Tuning
from playcall.store.store import Store
from playcall.temporal.connection import connect_temporal
from tests.support.postgres import postgres_server

_START_SECONDS = 180


def _free_port():
    with listen() as probe:
        return probe.getsockname()[1]


class Process:
    """A child process, which ends with the run's own process, however that ends."""

    def __init__(self, name, folder, command, environ):
        self.name, self.log = name, folder / f"{name}.log"
        self._folder, self._command, self._environ = folder, command, environ
        self._supervisor, self._offset, self.deaths = None, 0, 0

    async def start(self, attempts=20):
        """A start fails while a server is away, so it is repeated, as a service manager would."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                for _ in range(attempts):
                    await self._spawn()
                    if await self._comes_up():
                        return
                    await asyncio.sleep(0.5)
        raise RuntimeError(f"{self.name} did not start:\n{self.log.read_text()[-2000:]}")

    async def kill(self):
        if self._supervisor:
            self.deaths += self._supervisor.returncode is not None
            self._supervisor.stdin.close()
            self._signal(signal.SIGCONT)
            await self._supervisor.wait()
            self._supervisor = None

    async def pause(self, seconds):
        self._signal(signal.SIGSTOP)
        await asyncio.sleep(seconds)
        self._signal(signal.SIGCONT)

    def _signal(self, number):
        if self._supervisor.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._supervisor.pid, number)

    async def _spawn(self):
        with self.log.open("ab") as log:
            self._offset = log.tell()
            self._supervisor = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", supervisor.__file__, *self._command),
                stdin=asyncio.subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                env=self._environ,
                process_group=0,  # In our process session, so that the system wakes it if it is paused and orphaned.
            )

    async def _comes_up(self):
        while self._supervisor.returncode is None:
            if f"{self.name.rstrip('12')} started".encode() in self.log.read_bytes()[self._offset :]:
                return True
            await asyncio.sleep(0.1)
        return False


class Temporal(Process):
    def __init__(self, program, folder):
        port = _free_port()
        self.address = f"{LOOPBACK}:{port}"
        command = temporal.command_for(program, port, folder / "temporal.db")
        # Only processes die here, never the machine, so neither database needs to wait for the disk.
        super().__init__("temporal", folder, [*command, "--sqlite-pragma", "synchronous=OFF"], None)

    async def _comes_up(self):
        if await temporal.comes_up(self.address, self._supervisor):
            return True
        await self.kill()
        return False


class Cluster:
    def __init__(self, folder, postgres, database, server):
        self.folder, self.postgres, self.database, self.temporal = folder, postgres, database, server
        self.workers, self.gateways, self.urls = {}, {}, []
        self.keys = {}
        """The API key of each caller, by name."""

    @property
    def processes(self):
        return [*self.workers.values(), *self.gateways.values(), self.temporal]

    async def launch(self, model_url, bank_url, callers):
        """Deploy the agent, give each of the `callers` a key with its role, and start the engine."""
        client = await connect_temporal(self.temporal.address, environ={})
        async with (
            Store.open(self.database, {}, migrate=True) as store,
            Playcall.over(client, store, Tuning()) as playcall,
        ):
            await playcall.operations.deploy(build_release(Path(__file__).with_name("agent")))
            for name, role in callers.items():
                self.keys[name] = (await playcall.keys.create(name, roles=[role])).secret
        # Nothing of the caller's environment, which may name real services.
        environ = {
            "HOME": str(self.folder),
            "PLAYCALL_DATABASE": self.database,
            "PLAYCALL_TEMPORAL": self.temporal.address,
            "PLAYCALL_EMBEDDINGS": "none",
        }
        program = (sys.executable, "-m", "playcall")
        for number in "12":
            name, port = f"worker{number}", _free_port()
            own = {"OPENAI_BASE_URL": f"{model_url}/v1", "OPENAI_API_KEY": f"{SECRET}-model.{name}"}
            own |= {"BANK_URL": bank_url, "BANK_KEY": f"{SECRET}-bank.{name}"}
            command = (*program, "worker", "--model", "openai:random")
            self.workers[name] = Process(name, self.folder, command, environ | own)
            name, command = f"gateway{number}", (*program, "serve", "--port", str(port))
            self.gateways[name] = Process(name, self.folder, command, environ)
            self.urls.append(f"http://{LOOPBACK}:{port}")
        async with asyncio.TaskGroup() as group:
            for process in (*self.workers.values(), *self.gateways.values()):
                group.create_task(process.start(attempts=1))

    async def aclose(self):
        await asyncio.gather(*(process.kill() for process in self.processes))


@asynccontextmanager
async def cluster_of(without=None, keep=None):
    """The servers are up, and `launch` starts the rest. `keep` is a folder for the logs."""
    program = shutil.which("temporal") or await temporal.cached_program()
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="playcall-chaos-")))
        copy_package(folder, without)
        postgres = await stack.enter_async_context(postgres_server())
        cluster = Cluster(folder, postgres, await postgres.database(), Temporal(program, folder))
        if keep:
            stack.callback(lambda: [shutil.copy(log, keep) for log in (*folder.glob("*.log"), postgres.log)])
        stack.push_async_callback(cluster.aclose)
        await cluster.temporal.start()
        yield cluster
