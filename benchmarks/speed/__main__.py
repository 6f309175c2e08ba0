"""Playcall beside its peers. Run from the repository's root: python -m benchmarks.speed"""

import argparse
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import uvloop

from benchmarks.speed import rows
from benchmarks.speed.contenders import CONTENDERS
from benchmarks.speed.environment import peers_python, variables
from benchmarks.speed.processes import child
from benchmarks.speed.ratios import ratios, table
from benchmarks.speed.targets import conclude
from playcall.cli.temporal import temporal_server

ROWS = {
    "read": partial(rows.latency, work="read"),
    "write": partial(rows.latency, work="write"),
    "depth": rows.depth,
    "throughput": rows.throughput,
    "long": rows.long,
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description="Playcall beside its peers.")
    add = parser.add_argument
    add("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS), help="the contenders")
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="`long` also measures history")
    add(
        "--rounds",
        type=int,
        default=5,
        help="times three for `read` and `write` (%(default)s)",
    )
    add("--turns", type=int, default=15, help="in a round of read, write or depth (%(default)s)")
    add("--conversations", type=int, default=32, help="at once, for throughput (%(default)s)")
    add("--long", type=int, default=200, help=f"turns, a multiple of {rows.STAGES} (%(default)s)")
    add("--patience", type=float, default=15, help="seconds for a losing peer in `long` (%(default)s)")
    add("--on-disk", action="store_true", help="keep Temporal's state in a file, not in memory")
    add("--json", metavar="FILE", help="write the figures and ratios here too")
    options = parser.parse_args()
    if (
        min(options.rounds, options.turns, options.conversations, options.long) < 1
        or options.long % rows.STAGES
    ):
        parser.error(f"sizes must be positive, and --long a multiple of {rows.STAGES}")
    return options


async def main(options: argparse.Namespace) -> None:
    figures: rows.Figures = {name: {} for name in options.only}
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="playcall-speed-")))
        database = scratch / "temporal.db" if options.on_disk else None
        address = await stack.enter_async_context(temporal_server(database))
        stub = await stack.enter_async_context(child("stub", 0))
        running, environ = {}, variables(stub.greeting)
        for name in figures:
            print(f"Starting {name}", file=sys.stderr)
            python = sys.executable if CONTENDERS[name].kind == "playcall" else peers_python()
            (scratch / name).mkdir()
            starting = child("contenders", name, address, scratch / name, python=python, environ=environ)
            running[name] = await stack.enter_async_context(starting)
            await rows.warm_up(running[name])
        for row in options.rows:
            started = time.monotonic()
            for name, measured in (await ROWS[row](running, options)).items():
                figures[name] |= measured
            print(f"Measured {row} in {time.monotonic() - started:.0f} s", file=sys.stderr)
        targets = list(ratios(figures))
        print(table(figures), "", *targets, sep="\n")
        conclude(targets, options, figures=figures)


if __name__ == "__main__":
    uvloop.run(main(parse()))
