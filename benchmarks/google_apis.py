"""How long Google's types take to load, and how fast the assistant's stream refuses and cancels.

    python -m benchmarks.google_apis [--rounds 200]

The whole engine and the clients share this process. The model streams a few words and then hangs.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from playcall.cli.running import run
from playcall.cli.temporal import temporal_server
from playcall.dialogflow.wire import PACKAGES, message_class
from playcall.workflows.connection import connect_temporal
from tests.support.companion import FILES, QUESTION, stalling
from tests.support.engine import running_engine
from tests.support.google_clients import Assistant, google_apis

TIMES = defaultdict(list)


@contextmanager
def timed(name):
    started = time.perf_counter()
    yield
    TIMES[name].append((time.perf_counter() - started) * 1000)


async def imports():
    for version in PACKAGES:
        started, longest = time.perf_counter(), 0.0
        loading = asyncio.create_task(message_class(version, "TextInput"))
        while not loading.done():
            before = time.perf_counter()
            await asyncio.sleep(0.001)
            longest = max(longest, time.perf_counter() - before)
        took = time.perf_counter() - started
        print(
            f"first call of {version}: {took * 1000:.0f} ms, longest pause of the loop {longest * 1000:.0f} ms"
        )


async def assistant(engine, google, rounds):
    centre, pauses, closings = google.centre(), random.Random(0), []
    await centre.create(engine.id)

    def stall(asked):
        closings.append(asyncio.Event())
        return stalling("Let me think about it", closings[-1])

    engine.model.companion = stall
    async with Assistant(await centre.join(engine.id, "HUMAN_AGENT")).open(google, QUESTION) as stream:
        for number in range(rounds + 1):
            if number:
                stream.send(text_input=QUESTION)
            await stream.until("response_chunk")
            with timed("refusal of a second query"):
                stream.send(text_input=QUESTION)
                await stream.until("status")
            await asyncio.sleep(pauses.uniform(0, 0.2))
            with timed("cancel, until the model's connection closes"):
                with timed("cancel, until confirmed"):
                    stream.send(cancel_reactive_query={})
                    await stream.until("status")
                await closings[-1].wait()


async def measure(rounds, folder):
    await imports()
    async with (
        temporal_server(None) as address,
        running_engine(await connect_temporal(address), folder) as engine,
        google_apis(engine.playcall) as google,
    ):
        await engine.deploy(FILES)
        await assistant(engine, google, rounds)
    for name, (_, *times) in TIMES.items():
        p95 = statistics.quantiles(times, n=20)[-1]
        print(f"{name:45} p50 {statistics.median(times):6.1f} ms   p95 {p95:6.1f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    with tempfile.TemporaryDirectory() as scratch:
        run(measure(parser.parse_args().rounds, Path(scratch)))
