"""Agents, messages and exports of any size, made of public data."""

import json
import random
import re
import uuid
from collections import defaultdict
from functools import cache
from itertools import cycle
from pathlib import Path
from zipfile import ZipFile

from benchmarks.companion_guidance import companion_from
from benchmarks.retrieval import banking
from tests.support.model import call


@cache
def _queries(data, name):
    by_intent = defaultdict(list)
    for text, intent in banking(data, name, 0, 10):
        by_intent[_name(intent)].append(text)
    return by_intent


def _name(text):
    return re.sub(r"\W+", "_", text.lower()).strip("_")


def _articles(data):
    return list(map(json.loads, (data / "tau-banking/documents.jsonl").read_bytes().splitlines()))


def messages(data):
    """Customers' messages, without end."""
    texts = [text for texts in _queries(data, "test").values() for text in texts]
    return cycle(random.Random(0).sample(texts, len(texts)))


def answer(data, words):
    return " ".join(
        re.findall(r"[A-Za-z]+", " ".join(each["content"] for each in _articles(data)[:20]))[:words]
    )


def reading(reply):
    """A model that looks an order up in every turn, and then gives the reply."""
    return lambda asked: reply if asked.after_call or not asked.functions else call("getOrder", id="A-1")


def knowledge(data, count):
    files = {
        f"knowledge/{number}.md": f"# {article['title']}\n\n{article['content']}"
        for number, article in enumerate(_articles(data)[:count])
    }
    return files | {"tools/policy.yaml": {"documents": "../knowledge"}}


def guidance(data, count):
    return [entry.model_dump(exclude_defaults=True) for entry in companion_from(data).guidance[:count]]


def flow(data, count):
    """One route for each intent, which has ten phrases."""
    intents = dict(list(_queries(data, "train").items())[:count])
    routes = [{"intent": name, "say": f"This is about {name}."} for name in intents]
    return {f"intents/{name}.yaml": {"phrases": phrases} for name, phrases in intents.items()} | {
        "agent.yaml": {"name": "shop", "start": "menu"},
        "flows/menu.yaml": {"routes": routes, "events": {"sys.no-match-default": {"say": "Sorry?"}}},
    }


def whole_agent(data, scale):
    """For each step of the scale: 5 playbooks of 10 examples, 69 articles, and 10 scenarios of 3 turns."""
    files, said, reply = knowledge(data, 69 * scale), messages(data), answer(data, 40)
    order = {"name": "orders", "action": "getOrder", "input": {"id": "A-1"}, "output": {"item": "kettle"}}
    names = []
    for entry, phrases in zip(guidance(data, 5 * scale), _queries(data, "train").values(), strict=False):
        names.append(f"do_{_name(entry['name'])}")
        steps = [
            *(" ".join(step.split()) for step in entry["steps"]),
            "Use ${TOOL: orders} or ${TOOL: policy}.",
        ]
        files[f"playbooks/{names[-1]}.yaml"] = {
            "goal": entry["condition"],
            "steps": "\n".join(f"- {step}" for step in steps),
            "examples": [
                {
                    "name": f"case {number}",
                    "actions": [{"user": text}, {"tool": dict(order)}, {"agent": reply}],
                }
                for number, text in enumerate(phrases)
            ],
        }
    steps = ["- Use ${TOOL: orders} or ${PLAYBOOK: returns}.", *(f"- Or ${{PLAYBOOK: {n}}}." for n in names)]
    files["playbooks/steering.yaml"] = {"steps": "\n".join(steps)}
    for number in range(10 * scale):
        turns = [{"user": next(said), "expect": {"reply": reply.split()[0]}} for _ in range(3)]
        files[f"tests/{number}.yaml"] = {"tools": [order], "turns": turns}
    return files


def export(data, file, scale):
    """A zip of the largest public export, with each of its 13 playbooks there `scale` times."""
    source = data / "dialogflow-exports/03-apparel-agent"
    with ZipFile(file, "w") as archive:
        for path in filter(Path.is_file, source.rglob("*")):
            archive.write(path, name := path.relative_to(source).as_posix())
            for number in range(1, scale) if name.startswith("playbooks/") else ():
                playbook, content = name.split("/")[1], json.loads(path.read_bytes())
                content["name"] = str(uuid.uuid4())
                if path.stem == playbook:
                    content["displayName"] = f"{playbook} {number}"
                archive.writestr(name.replace(playbook, f"{playbook} {number}"), json.dumps(content))
    return file
