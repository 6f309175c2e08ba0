"""How well intents are matched, and where the no-match threshold should lie.

    python benchmarks/intents.py DATA [--phrases 10] [--in-scope 8]

DATA holds banking77/ and xquad/. Each intent is trained on its first phrases. A page has a few intents in
scope; it is sent test queries of those, test queries of other banking intents, and XQuAD's questions.
"""

import argparse
import asyncio
import csv
import json
import os
import random
import statistics
import time
from collections import defaultdict
from pathlib import Path

from playcall.models.nlu.understanding import THRESHOLD, Understander
from playcall.models.ranking.embedder import open_embedder
from playcall.playbooks.definitions.agent import Agent
from playcall.playbooks.definitions.intent import Intent
from playcall.playbooks.flows.records import NluRequest
from playcall.playbooks.release import Release

QUERIES = 770


def by_intent(path: Path) -> dict[str, list[str]]:
    texts = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            texts[row["category"]].append(row["text"])
    return texts


async def main(data: Path, phrases: int, in_scope: int) -> None:
    train, test = (by_intent(data / "banking77" / f"{part}.csv") for part in ("train", "test"))
    articles = json.loads((data / "xquad" / "xquad.en.json").read_bytes())["data"]
    trivia = [qa["question"] for article in articles for part in article["paragraphs"] for qa in part["qas"]]
    intents = {name: Intent(phrases=texts[:phrases]) for name, texts in train.items()}
    release = Release(id="bench", agent=Agent(name="bank", start="main"), playbooks={}, intents=intents)
    understander = Understander(open_embedder(os.environ))
    await (await understander.prepare(release, "en"))[1].completed()
    dice, results, seconds = random.Random(0), defaultdict(list), []
    for _ in range(QUERIES):
        *scope, other = dice.sample(sorted(intents), min(in_scope + 1, len(intents)))
        meant = dice.choice(scope)
        for kind, texts in (("meant", test[meant]), ("other", test[other]), ("trivia", trivia)):
            started = time.perf_counter()
            asked = NluRequest(text=dice.choice(texts), intents=tuple(scope), threshold=0)
            heard = await understander.understand(release, asked, "en")
            seconds.append(time.perf_counter() - started)
            results["right" if kind == "meant" and heard.intent == meant else kind].append(heard.confidence)
    print("threshold  right intent  wrong intent  other banking taken  off-topic taken")
    for threshold in sorted({0.3, 0.5, 0.6, THRESHOLD}):
        shares = [
            sum(score >= threshold for score in results[kind]) / QUERIES
            for kind in ("right", "meant", "other", "trivia")
        ]
        print("{:9.2f} {:13.1%} {:13.1%} {:20.1%} {:16.1%}".format(threshold, *shares))
    print(f"median {statistics.median(seconds) * 1000:.1f} ms a text")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--phrases", type=int, default=10)
    parser.add_argument("--in-scope", type=int, default=8)
    options = parser.parse_args()
    asyncio.run(main(options.data, options.phrases, options.in_scope))
