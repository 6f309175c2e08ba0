"""Quality and speed of example selection and data stores.

    python benchmarks/retrieval.py DATA_FOLDER [examples] [knowledge] [floor]

DATA_FOLDER holds banking77/{train,test}.csv, xquad/xquad.{en,de,zh,ar}.json and tau-banking/documents.jsonl.
"""

import argparse
import asyncio
import csv
import json
import os
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from playcall.core.model_messages import UserMessage
from playcall.models.ranking.embedder import open_embedder
from playcall.models.ranking.examples import ExampleChooser
from playcall.models.ranking.index import PATIENCE
from playcall.playbooks.definitions.knowledge import DataStoreTool
from playcall.playbooks.release import Release
from playcall.tools.protocol import CallContext
from playcall.tools.registry import Resources, describe_tool, open_runner

EMBEDDERS = {"words": None, "words + embeddings": open_embedder(os.environ)}
LANGUAGES = ("en", "de", "zh", "ar")


def timing(seconds):
    cuts = statistics.quantiles(seconds, n=100)
    return f"p50 {cuts[49] * 1000:.2f} ms, p95 {cuts[94] * 1000:.2f} ms"


def banking(data, name, start, stop):
    intents = defaultdict(list)
    with (data / "banking77" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            intents[row["category"]].append(row["text"])
    return [(text, intent) for intent, texts in intents.items() for text in texts[start:stop]]


async def choose_for(rows, conversations, embedder):
    """The intents of the chosen examples, best first, and the time that each choice took."""
    examples = [{"name": intent, "actions": [{"user": text}]} for text, intent in rows]
    release = Release(
        id="bank",
        agent={"name": "bank", "start": "help"},
        playbooks={"help": {"goal": "Help", "examples": examples}},
    )
    chooser, costs = ExampleChooser(embedder), [50] * len(rows)

    async def choose(*texts):
        conversation = [UserMessage(text=text) for text in texts]
        return await chooser.choose(
            release,
            "help",
            costs=costs,
            conversation=conversation,
            first_message="",
            language="en",
            budget=9000,
        )

    started = time.monotonic()
    await choose("hello")
    if time.monotonic() - started >= PATIENCE:
        print("  (waiting for embeddings on a slow or busy machine)")
        await asyncio.sleep(6 * PATIENCE)
    chosen, seconds = [], []
    for texts in conversations:
        started = time.perf_counter()
        selection = await choose(*texts)
        seconds.append(time.perf_counter() - started)
        chosen.append([used.name for used in sorted(selection.used, key=lambda used: -(used.score or 0))])
    return chosen, seconds


async def examples(data):
    for label, embedder in EMBEDDERS.items():
        for split, start in (
            ("reported, rows 1-10", 0),
            ("tuning, rows 11-20", 10),
            ("tuning, rows 21-30", 20),
        ):
            queries = banking(data, "test", start, start + 10)
            rows = banking(data, "train", start, start + 10)
            chosen, _ = await choose_for(rows, [[text] for text, _ in queries], embedder)
            first, any_of_five = (
                statistics.mean(
                    intent in names[:k] for names, (_, intent) in zip(chosen, queries, strict=True)
                )
                for k in (1, 5)
            )
            print(f"Banking77, {split}, {label}: hit@1 {first:.3f}, hit@5 {any_of_five:.3f}")
        rows = banking(data, "train", 0, 13)[:1000]
        texts = [text for text, _ in banking(data, "test", 30, 35)]
        for what, conversations in {
            "first message": [[text] for text in texts],
            "fifth message": [texts[at : at + 5] for at in range(len(texts) - 5)],
            "same turn again": [texts[:1]] * 300,
        }.items():
            _, seconds = await choose_for(rows, conversations, embedder)
            print(f"1,000 examples, {label}, {what}: {timing(seconds)}")
    print(f"5 examples, which all fit: {timing((await choose_for(rows[:5], [['hi']] * 300, embedder))[1])}")


def open_store(files, embedder, cache, **settings):
    """A data store's runner, and a function that searches it."""
    definition = DataStoreTool(documents="../kb", **settings)
    (action,) = describe_tool("kb", definition, files).actions
    resources = Resources(environ={}, embedder=embedder, cache=cache)
    runner = open_runner("kb", definition, files, resources)

    async def search(query, **arguments):
        result = await runner.call(
            action, {"query": query, **arguments}, CallContext(conversation="c", key="k")
        )
        return [snippet["uri"] for snippet in result["snippets"]]

    return runner, search


def xquad(data, language):
    """Paragraphs as files, and each question with its article's number and its paragraph's file."""
    articles = json.loads((data / "xquad" / f"xquad.{language}.json").read_bytes())["data"]
    files, questions = {}, []
    for number, article in enumerate(articles):
        for position, paragraph in enumerate(article["paragraphs"]):
            name = f"{number}-{position}.txt"
            files[f"kb/{name}"] = paragraph["context"].encode()
            questions += [(asked["question"], number, name) for asked in paragraph["qas"]]
    return files, questions


async def knowledge(data, cache):
    for label, embedder in EMBEDDERS.items():
        for language in LANGUAGES:
            files, questions = xquad(data, language)
            runner, search = open_store(files, embedder, cache)
            await runner.prepare()
            found = [(number % 3, (await search(text))[:1], name) for text, number, name in questions]
            share = {
                part: statistics.mean(uris == [name] for third, uris, name in found if third in thirds)
                for part, thirds in {"all": (0, 1, 2), "tuning": (0,), "held out": (1, 2)}.items()
            }
            print(f"XQuAD {language}, {label}: hit@1", ", ".join(f"{k} {v:.3f}" for k, v in share.items()))


async def answered(search, queries):
    return f"{statistics.mean([bool(await search(query)) for query in queries]):.1%}"


async def floor(data, cache):
    """How often a store answers questions that it covers, and questions that it does not."""
    bank = [text for text, _ in banking(data, "test", 0, 5)]
    for label, embedder in EMBEDDERS.items():
        for language in LANGUAGES:
            files, questions = xquad(data, language)
            half = {path: body for path, body in files.items() if int(path[3:].split("-")[0]) % 2}
            runner, search = open_store(half, embedder, cache)
            await runner.prepare()
            held_out = [(text, number % 2) for text, number, _ in questions if number % 3]
            covered = await answered(search, [text for text, kept in held_out if kept])
            other = await answered(search, [text for text, kept in held_out if not kept])
            print(f"Half of XQuAD {language}, {label}: answers {covered} on topic, {other} off topic")
        files = {"kb/bank.jsonl": (data / "tau-banking" / "documents.jsonl").read_bytes()}
        runner, search = open_store(files, embedder, cache)
        started = time.perf_counter()
        await runner.prepare()
        print(f"tau-banking, {label}: indexed in {time.perf_counter() - started:.1f} s")
        trivia = await answered(search, [text for text, _, _ in xquad(data, "en")[1][::3]])
        print(f"  answers {await answered(search, bank)} of Banking77, {trivia} of XQuAD")


async def main(data, *parts):
    with tempfile.TemporaryDirectory() as cache:
        if not parts or "examples" in parts:
            await examples(Path(data))
        if not parts or "knowledge" in parts:
            await knowledge(Path(data), Path(cache))
        if not parts or "floor" in parts:
            await floor(Path(data), Path(cache))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*")
    options = parser.parse_args()
    asyncio.run(main(options.data, *options.parts))
