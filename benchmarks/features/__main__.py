"""Times every feature through each interface, at a usual size and at ten times that, and prints a table a part.

    python -m benchmarks.features DATA_FOLDER [PART ...]

DATA_FOLDER holds abcd, banking77, dialogflow-exports, tau-banking and xquad. docs/timings.md gives the method.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.features import offline, talking
from benchmarks.features.bench import INTERFACES, open_bench
from playcall.cli.running import run
from playcall.cli.temporal import temporal_server
from playcall.core.logs import configure_logging

PARTS = {
    part.__name__: part
    for part in (
        *(talking.turns, talking.flows, talking.desk, talking.companion),
        *(offline.audit, offline.store, offline.authoring, offline.commands),
    )
}


def print_table(name, times):
    used = [interface for interface in INTERFACES if any(interface in row for row in times.values())]
    print(f"\n| {name}, ms | {' | '.join(INTERFACES[each] for each in used)} |\n|---|{'---|' * len(used)}")
    for feature, row in times.items():
        cells = (" / ".join(f"{ms:,.{int(ms < 10)}f}" for ms in row.get(each, ())) for each in used)
        print(f"| {feature} | {' | '.join(cells)} |", flush=True)


async def measure(options, scratch):
    configure_logging(scratch / "playcall.log")
    async with temporal_server(None) as address:
        for name in options.parts or PARTS:
            times = defaultdict(lambda: defaultdict(list))
            for scale in options.scales[: 1 if name == "commands" else None]:
                (folder := scratch / f"{name}-{scale}").mkdir()
                async with open_bench(address, folder, options, times) as bench:
                    await PARTS[name](bench, scale)
            print_table(name, times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all: {', '.join(PARTS)}")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10], help="multiples of the usual size")
    parser.add_argument(
        "--rounds", type=int, default=3, help="runs of a command; a call gets three times as many"
    )
    parser.add_argument(
        "--only", nargs="+", default=[""], help="only the rows with one of these in their name"
    )
    given = parser.parse_args()
    if unknown := set(given.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as temporary:
        raise SystemExit(run(measure(given, Path(temporary))))
