"""A data store of 100,000 passages: indexing time, memory and search time.

    python benchmarks/retrieval_scale.py DATA_FOLDER

Passages are random sentences of tau-banking and English XQuAD, with a code of their own. Their vectors are
random, which changes no search time and saves a long run. Queries go through the real model.
"""

import argparse
import asyncio
import json
import random
import re
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from retrieval import EMBEDDERS, banking, open_store, timing, xquad

PASSAGES = 100_000
FILTERS = ("", 'country: ANY("c1", "c2") AND price < 500')


class RandomPassages:
    """The real model for queries, and random vectors for passages."""

    identity = "random"

    def __init__(self):
        self._real = EMBEDDERS["words + embeddings"].load()
        self._random = np.random.default_rng(0)
        self._size = len(self._real.encode("size"))
        self.fluency = self._real.fluency

    def load(self):
        return self

    def encode(self, text):
        if not text.startswith("Article"):
            return self._real.encode(text)
        vector = self._random.standard_normal(self._size, np.float32)
        return vector / np.linalg.norm(vector)


def corpus(data):
    lines = (data / "tau-banking" / "documents.jsonl").read_bytes().splitlines()
    texts = [json.loads(line)["content"] for line in lines] + [
        t.decode() for t in xquad(data, "en")[0].values()
    ]
    sentences = [part for text in texts for part in re.findall(r"[A-Z][^.\n#<]{30,230}\.", text)]
    chance = random.Random(0)
    records = (
        {
            "title": f"Article K{number}",
            "text": " ".join(chance.choices(sentences, k=5)),
            "country": f"c{number % 20}",
            "price": number % 1000,
        }
        for number in range(PASSAGES)
    )
    return {"kb/all.jsonl": "\n".join(map(json.dumps, records)).encode()}


async def measure(label, search, queries):
    for filter in FILTERS:
        seconds = []
        for query in queries:
            started = time.perf_counter()
            await search(query, filter=filter)
            seconds.append(time.perf_counter() - started)
        print(f"{label}{', with a filter' if filter else ''}: {timing(seconds)}")


async def main(data):
    files = corpus(data)
    queries = [text for text, _ in banking(data, "test", 0, 1)] + [q[0] for q in xquad(data, "en")[1][::15]]
    print(f"{PASSAGES:,} passages, {len(files['kb/all.jsonl']) / 1e6:.0f} MB")
    with tempfile.TemporaryDirectory() as cache:
        for label, embedder in (
            ("while the real model embeds", EMBEDDERS["words + embeddings"]),
            ("with all vectors", RandomPassages()),
        ):
            started = time.perf_counter()
            runner, search = open_store(files, embedder, Path(cache), timeout=600)
            print(f"checked in {time.perf_counter() - started:.1f} s")
            started = time.perf_counter()
            await search("first")
            print(f"first answer after {time.perf_counter() - started:.1f} s")
            if isinstance(embedder, RandomPassages):
                await runner.prepare()
            await measure(label, search, queries)
            await runner.aclose()
            del runner, search
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    asyncio.run(main(parser.parse_args().data))
