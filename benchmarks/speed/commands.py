"""How long the commands take to start."""

import asyncio
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from statistics import median

import httpx

from benchmarks.speed.environment import variables
from benchmarks.speed.processes import ROOT, child
from benchmarks.speed.targets import Target
from playcall.cli.serving import LOOPBACK, listen
from playcall.core.http import make_client

PROGRAM = Path(sys.executable).with_name("playcall")
DEMO = ROOT / "playcall" / "demo" / "agent"
READY_SECONDS = 120


async def _start(arguments: list[object], environ: Mapping[str, str]) -> asyncio.subprocess.Process:
    return await asyncio.create_subprocess_exec(
        PROGRAM,
        *map(str, arguments),
        env=environ,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )


async def until_done(arguments: list[object], environ: Mapping[str, str]) -> float:
    started = time.perf_counter()
    process = await _start(arguments, environ)
    output, _ = await process.communicate()
    if process.returncode:
        raise SystemExit(output.decode())
    return time.perf_counter() - started


async def until_ready(arguments: list[object], environ: Mapping[str, str]) -> float:
    with listen() as probe:
        port = probe.getsockname()[1]
    started = time.perf_counter()
    process = await _start([*arguments, "--port", port], environ)
    output = asyncio.create_task(process.communicate())
    try:
        async with asyncio.timeout(READY_SECONDS), make_client() as client:
            while not output.done():
                with suppress(httpx.TransportError):
                    if (await client.get(f"http://{LOOPBACK}:{port}/healthz")).is_success:
                        return time.perf_counter() - started
                await asyncio.sleep(0.02)
        raise SystemExit(output.result()[0].decode())
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await output


async def commands(options: Namespace) -> list[Target]:
    """A first run of each warms the caches and creates the data folder, and is left out."""
    targets = []
    async with child("stub", 0) as stub:
        environ = variables(stub.greeting) | {"DEMO_SHOP_URL": stub.greeting}
        with tempfile.TemporaryDirectory(prefix="playcall-dev-") as data:
            dev = ["dev", DEMO, "--model", "openai:stub", "--data", data]
            for what, timed, arguments, bound in (
                ("playcall --help, s", until_done, ["--help"], 0.3),
                ("playcall check on the demo, s", until_done, ["check", DEMO], 1),
                ("playcall dev until ready, s", until_ready, dev, 4),
            ):
                times = [await timed(arguments, environ) for _ in range(1 + options.rounds)]
                targets.append(Target(what, median(times[1:]), at_most=bound))
    return targets
