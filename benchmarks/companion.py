"""How fast the assistant refuses a second query, confirms a cancel, and closes the model's connection.

    python -m benchmarks.companion [--rounds 200]

It talks over the WebSocket to the whole engine in this process. The model streams a few words and then hangs.
"""

import argparse
import asyncio
import json
import random
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from websockets.asyncio.client import connect

from playcall.cli.running import run
from playcall.cli.temporal import temporal_server
from playcall.workflows.connection import connect_temporal
from tests.support.companion import QUESTION, begin, stalling
from tests.support.engine import running_engine

QUERY = {"type": "query", "text": QUESTION}


async def exchange(socket, frame, **wanted):
    """The time at which the frame was sent."""
    sent = time.perf_counter()
    await socket.send(json.dumps(frame))
    while not wanted.items() <= json.loads(await socket.recv()).items():
        pass
    return sent


async def measure(rounds, folder):
    times, pauses = defaultdict(list), random.Random(0)

    def note(name, since):
        times[name].append((time.perf_counter() - since) * 1000)

    async with (
        temporal_server(None) as address,
        running_engine(await connect_temporal(address), folder) as engine,
    ):
        await begin(engine)
        url = (await engine.http()).base_url.copy_with(scheme="ws")
        async with connect(f"{url}/v1/conversations/{engine.id}/companion/socket", proxy=None) as socket:
            for _ in range(rounds + 1):
                closed = asyncio.Event()
                engine.model.companion = lambda asked, closed=closed: stalling(
                    "Let me think about it", closed
                )
                note("first chunk", await exchange(socket, QUERY, type="chunk"))
                note("refusal", await exchange(socket, QUERY, type="error"))
                await asyncio.sleep(
                    pauses.uniform(0, 0.2)
                )  # So that cancels fall anywhere between heartbeats.
                sent = await exchange(socket, {"type": "cancel"}, state="cancelled")
                note("cancel confirmed", sent)
                await closed.wait()
                note("connection closed", sent)
    for name, (_warm_up, *values) in times.items():
        p95 = statistics.quantiles(values, n=20)[-1]
        print(
            f"{name:18} p50 {statistics.median(values):4.0f} ms   p95 {p95:4.0f} ms   max {max(values):4.0f} ms"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=200)
    with tempfile.TemporaryDirectory() as scratch:
        raise SystemExit(run(measure(parser.parse_args().rounds, Path(scratch))))
