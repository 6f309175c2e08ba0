"""How many of the demo's scenarios a model completes, through the real stack and the real shop.

    python benchmarks/local_scenarios.py [--without-examples] [--set tuning] [--model local] [NUMBER...]

A scenario stops at its first wrong turn, since the customer's later lines would no longer make sense.
"""

import argparse
import re
import shutil
import statistics
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from playcall.cli.demo_stack import AGENT, running_demo
from playcall.cli.options import StackOptions
from playcall.cli.running import run
from playcall.engine.records.requests import Reply


@dataclass
class Result:
    fault: str = ""
    wrong_refunds: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)


def without_examples(folder):
    shutil.copytree(AGENT, folder)
    for file in folder.glob("playbooks/*.yaml"):
        file.write_text(file.read_text().partition("\nexamples:")[0] + "\n")
    return folder


async def play(playcall, shop, conversation, scenario):
    shop.forget_refunds()
    result = Result()
    for number, (text, pattern) in enumerate(scenario["turns"], 1):
        started, path = time.monotonic(), []
        async for event in playcall.stream(conversation, text):
            if isinstance(event, Reply):
                reply = event
            elif event.type in ("thinking", "tool"):
                path.append(event.data.get("playbook") or event.data["action"])
        result.seconds.append(time.monotonic() - started)
        said = " ".join(message.text for message in reply.messages)
        print(f"  > {text}\n    [{' '.join(path)}] {result.seconds[-1]:.0f} s\n  < {said}", flush=True)

        last = number == len(scenario["turns"])
        due = [scenario["refund"]] if last and "refund" in scenario else []
        paid = [refund["order_id"] for refund in shop.refunds()]
        result.wrong_refunds = [order for order in paid if order not in due]
        if paid != due:
            result.fault = f"turn {number} refunded {paid or 'nothing'}"
        elif reply.state != (scenario.get("state", "PENDING") if last else "PENDING"):
            result.fault = f"turn {number} ended {reply.state}"
        elif not re.search(pattern, said, re.IGNORECASE | re.DOTALL):
            result.fault = f"the reply to turn {number} does not match {pattern!r}"
        if result.fault:
            break
    # After an escalation the companion would go on using the model.
    if reply.owner != "nobody":
        await playcall.operations.close(conversation)
    return result


async def measure(arguments, folder):
    scenarios = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())[arguments.set]
    agent = without_examples(folder / "agent") if arguments.without_examples else AGENT
    results = []
    async with running_demo(StackOptions(arguments.model, 0, folder / "data", None), agent) as (
        stack,
        shop,
        _,
    ):
        for number in arguments.numbers or range(1, len(scenarios) + 1):
            results.append(await play(stack.playcall, shop, f"s{number}", scenarios[number - 1]))
            print(f"{number}: {results[-1].fault or 'completed'}", flush=True)
    print(f"Completed: {sum(not result.fault for result in results)} of {len(results)}")
    print(f"Wrong refunds: {sum(len(result.wrong_refunds) for result in results)}")
    print(f"Median turn: {statistics.median(s for result in results for s in result.seconds):.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--without-examples", action="store_true")
    parser.add_argument("--set", choices=["measured", "tuning"], default="measured")
    parser.add_argument("--model", default="local")
    parser.add_argument("numbers", nargs="*", type=int, help="only these scenarios, counted from 1")
    with tempfile.TemporaryDirectory() as scratch:
        raise SystemExit(run(measure(parser.parse_args(), Path(scratch))))
