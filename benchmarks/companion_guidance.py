"""How often the companion picks the right one of ABCD's 55 procedures for a customer's opening.

    python benchmarks/companion_guidance.py DATA [--model local] [--every 5]

DATA holds abcd/guidelines.json. Without a model, only the ranking that makes the shortlist is measured.
"""

import argparse
import asyncio
import json
import os
import time
from pathlib import Path

import yaml
from msgspec.structs import replace

from playcall.core.messages import Message
from playcall.core.session import Session
from playcall.engine.companion import entries, guidance, prompts
from playcall.engine.companion.records import Cause
from playcall.engine.companion.situation import Situation
from playcall.models.choice import choose_model, open_model
from playcall.models.ranking.embedder import open_embedder
from playcall.models.ranking.index import Index
from playcall.playbooks.definitions.agent import Agent
from playcall.playbooks.definitions.companion import DEFAULT, Companion, GuidanceEntry
from playcall.playbooks.release import Release


def companion_from(data):
    """ABCD has no conditions, so each is the procedure's name and its group's."""
    groups = json.loads((data / "abcd/guidelines.json").read_text())
    return Companion(
        guidance=[
            GuidanceEntry(
                name=name,
                condition=f"{group}: {name}",
                description=procedure["instructions"][0],
                steps=["\n".join([step["text"], *step["subtext"]]) for step in procedure["actions"]],
            )
            for group, content in groups.items()
            for name, procedure in content["subflows"].items()
        ]
    )


async def measure(arguments):
    companion = companion_from(arguments.data)
    release = Release(id="abcd", agent=Agent(name="abcd", start=""), companions={DEFAULT: companion})
    known = entries.entries_of(release, DEFAULT)
    index = await Index.build(list(map(entries.ranked_text, known)), open_embedder(os.environ))
    await index.completed()
    model = arguments.model and await open_model(choose_model(arguments.model, os.environ), os.environ)
    openers = list(yaml.safe_load(Path(__file__).with_name("companion_openers.yaml").read_text()).items())
    openers = openers[arguments.first :: arguments.every]
    first = listed = right = 0
    started = time.monotonic()
    for wanted, text in openers:
        situation = Situation(
            session=Session(conversation="", release="", language="en"),
            profile=DEFAULT,
            transcript=(Message(by="customer", text=text),),
        )
        scores = list(await index.scores(entries.topic(situation)))
        candidates = entries.shortlist(situation, known, scores, Cause.CUSTOMER)
        first += candidates[0].name == wanted
        listed += any(entry.name == wanted for entry in candidates)
        if model:
            prompt = replace(prompts.choosing(companion, situation, candidates, 4000), max_output_tokens=128)
            message = (await model.complete(prompt, lambda text: None)).message
            likeliest = entries.likeliest(situation, candidates, dict(zip(known, scores, strict=True)))
            entry, _ = guidance.chosen(message, candidates, likeliest)
            right += bool(entry and entry.name == wanted)
            said = message.calls[0].arguments if message.calls else repr(message.text)
            print(f"{wanted} | ranked {candidates[0].name} | {said}", flush=True)
    print(
        f"Of {len(openers)}: ranked first {first}, on the shortlist {listed}"
        + (f", chosen {right}" if model else "")
    )
    print(f"Seconds each: {(time.monotonic() - started) / len(openers):.3f}")
    if model:
        await model.aclose()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--every", type=int, default=1, help="take every Nth opening")
    parser.add_argument("--first", type=int, default=0, help="the opening to begin with, from 0")
    asyncio.run(measure(parser.parse_args()))
