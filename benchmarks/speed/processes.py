"""Child processes that answer in lines of JSON, and end when their input closes."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
STOP_SECONDS = 40


class Child:
    greeting: Any
    """Its first line, which says that it is ready."""

    def __init__(self, name: str, process: asyncio.subprocess.Process) -> None:
        self.name, self.process = name, process

    async def ask(self, command: str, **arguments: Any) -> Any:
        self.process.stdin.write(json.dumps([command, arguments]).encode() + b"\n")
        return await self.hear()

    async def hear(self) -> Any:
        if not (line := await self.process.stdout.readline()):
            raise SystemExit(f"{self.name} failed, for the reason above.")
        return json.loads(line)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@asynccontextmanager
async def child(
    module: str,
    *arguments: object,
    python: Path | str = sys.executable,
    environ: Mapping[str, str] | None = None,
) -> AsyncIterator[Child]:
    process = await asyncio.create_subprocess_exec(
        *(python, "-m", f"benchmarks.speed.{module}", *map(str, arguments)),
        cwd=ROOT,
        env=environ,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        limit=2**24,
    )
    started = Child(" ".join([module, *map(str, arguments[:1])]), process)
    try:
        started.greeting = await started.hear()
        yield started
    finally:
        process.stdin.close()
        try:
            await asyncio.wait_for(process.wait(), STOP_SECONDS)
        except TimeoutError:
            process.kill()
            await process.wait()
