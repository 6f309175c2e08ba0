"""The demo's companion with a real model: cited answers to policy questions, and guidance after escalations.

python benchmarks/companion_demo.py [--model local] [NUMBER...]
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

from playcall.cli.demo_stack import AGENT, running_demo
from playcall.cli.options import StackOptions
from playcall.cli.running import run

QUESTIONS = [
    ("How long does a customer have to return an order?", "30 days", "returns.md"),
    ("How much is express shipping?", r"\$9", "shipping.md"),
    ("When will the money from a refund arrive?", "3 to 5", "refunds.md"),
    ("How long is the warranty on a kettle?", "(2|two) years", "warranty.md"),
    ("Do we price match other stores?", "found nothing|no information|(not|n't) find", None),
]
ESCALATIONS = [
    (["My toaster stopped working. Let me talk to a human"], "warranty"),
    (["Your driver was rude to me, I want to speak to a person"], "complaint"),
    (["I want to return order A-1001", "Let me talk to a human"], "returns"),
]


async def answer(playcall, number, question, event, source):
    await playcall.companion.start(f"q{number}")
    started = time.monotonic()
    *_, answer = [item async for item in playcall.companion.ask(f"q{number}", question)]
    cited = [source.uri for source in answer.sources]
    right = re.search(event, answer.text) and cited == ([source] if source else [])
    print(f"> {question}\n< {answer.text or answer.error} {cited}")
    print(f"{'right' if right else 'WRONG'}, {time.monotonic() - started:.0f} s", flush=True)


async def guidance(playcall, number, turns, entry):
    for text in turns:
        reply = await playcall.send(f"g{number}", text)
        print(f"> {text}\n< {' '.join(said.text for said in reply.messages)}", flush=True)
    if reply.owner == "bot":
        print("(The bot did not escalate, so it is taken over.)")
        await playcall.desk.take_over(f"g{number}")
    started = time.monotonic()
    if given := await playcall.companion.suggestion(f"g{number}"):
        print(f"{given.entry and given.entry.name}, step {given.step}: {given.actions}")
        print(f"Reply: {given.reply}\nReason: {given.reason}\nSources: {[s.uri for s in given.sources]}")
    right = given and given.entry and given.entry.name == entry
    print(f"{'right' if right else 'WRONG'} entry, {time.monotonic() - started:.0f} s", flush=True)


async def measure(arguments, folder):
    async with running_demo(StackOptions(arguments.model, 0, folder, None), AGENT) as (stack, *_):
        cases = [*((answer, case) for case in QUESTIONS), *((guidance, case) for case in ESCALATIONS)]
        for number in arguments.numbers or range(1, len(cases) + 1):
            play, case = cases[number - 1]
            await play(stack.playcall, number, *case)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="local")
    parser.add_argument("numbers", nargs="*", type=int, help="only these cases, counted from 1")
    with tempfile.TemporaryDirectory() as scratch:
        raise SystemExit(run(measure(parser.parse_args(), Path(scratch))))
