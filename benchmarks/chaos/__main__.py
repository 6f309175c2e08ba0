"""python -m benchmarks.chaos --seed 1 --turns 10000 --faults 100"""

import argparse
import asyncio
import json
import signal
import sys
from collections import Counter
from pathlib import Path

from benchmarks.chaos.guards import REMOVALS
from benchmarks.chaos.run import Plan, run

_SHOWN = 5


def arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=Plan.seed)
    add("--turns", type=int, default=Plan.turns, help="answer at least this many")
    add("--faults", type=int, default=Plan.faults, help="kills, pauses and restarts")
    add("--customers", type=int, default=Plan.customers, help="conversations at once")
    add("--minutes", type=float, default=Plan.minutes, help="start no turn or fault after this long")
    add("--patience", type=float, default=Plan.patience, help="seconds after which a request is stuck")
    add("--without", choices=REMOVALS, help="take this guard out of a copy of the package")
    add("--keep", type=Path, help="a folder for the logs, and the evidence of each violation")
    add("--recovery", type=int, metavar="KILLS", help="instead, time how soon a killed worker's turns resume")
    options = parser.parse_args()
    if min(options.turns, options.customers, options.faults + 1, (options.recovery or 0) + 1) < 1:
        parser.error("--turns and --customers are at least 1, and no count is negative")
    return vars(options)


async def main(recovery, **options):
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, asyncio.current_task().cancel)
    if recovery:
        from benchmarks.chaos.recovery import measure

        print(json.dumps(await measure(recovery), indent=2))
        return 0
    plan = Plan(**options)
    if plan.keep:
        plan.keep.mkdir(parents=True, exist_ok=True)
    _, violations, figures = await run(plan)
    print(json.dumps(figures, indent=2))
    counts = Counter()
    for invariant, conversation, detail in violations:
        counts[invariant] += 1
        if counts[invariant] <= _SHOWN:
            print(f"{invariant}: {conversation}: {detail}")
    faults = sum(figures["faults"].values())
    print(f"{figures['turns']:,} turns, {faults} faults, violations: {dict(counts) or 'none'}")
    return int(bool(violations) or figures["turns"] < plan.turns or faults < plan.faults)


try:
    sys.exit(asyncio.run(main(**arguments())))
except asyncio.CancelledError:
    sys.exit("Interrupted.")
