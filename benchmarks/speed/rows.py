"""The measurements. Each lets the contenders take turns, so that a slow spell of the machine hits them all."""

import uuid
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from benchmarks.speed.contenders import CONTENDERS, DEEP, TEMPORAL_PEERS
from benchmarks.speed.processes import Child

Figures = dict[str, dict[str, Any]]
"""By contender, then by figure."""
Running = dict[str, Child]

STAGES = 20
CROWD_TURNS, CROWD_SECONDS = 8, 2


def _new(prefix: str = "") -> str:
    return prefix + uuid.uuid4().hex[:12]


def _interleaved(running: Running, rounds: int) -> Iterator[tuple[str, Child]]:
    """Each round starts with another contender."""
    entries = list(running.items())
    for number in range(rounds):
        start = number % max(len(entries), 1)
        yield from entries[start:] + entries[:start]


async def _talk(child: Child, conversations: list[str], turns: int, **options: Any) -> dict[str, Any]:
    result = await child.ask("talk", conversations=conversations, turns=turns, **options)
    if result["terminated"]:
        raise SystemExit(f"Temporal terminated a conversation of {child.name}. Ask for fewer --turns.")
    return result


async def _visit(child: Child, turns: int, work: str, prefix: str = "") -> tuple[float, dict[str, Any]]:
    """A new conversation: the time of its first turn, and the turns after it."""
    conversations = [_new(prefix)]
    first = await _talk(child, conversations, 1, work=work)
    rest = await _talk(child, conversations, turns, work=work)
    await child.ask("end", conversations=conversations)
    return first["ms"][0], rest


async def warm_up(child: Child) -> None:
    for work in ("read", "write"):
        await _visit(child, 15, work)


async def latency(running: Running, options: Namespace, work: str) -> Figures:
    visits = defaultdict(list)
    for name, child in _interleaved(running, 3 * options.rounds):
        visits[name].append(await _visit(child, options.turns, work))
    return {
        name: {
            f"{work}_ms": median(ms for _, rest in made for ms in rest["ms"]),
            f"{work}_ms_by_round": [median(rest["ms"]) for _, rest in made],
            f"{work}_first_ms": median(first for first, _ in made),
            f"{work}_cpu_ms": median(rest["cpu"] for _, rest in made) * 1000 / options.turns,
        }
        for name, made in visits.items()
    }


async def depth(running: Running, options: Namespace) -> Figures:
    ours = {name: child for name, child in running.items() if CONTENDERS[name].kind == "playcall"}
    times: dict[str, dict[str, list[float]]] = {name: defaultdict(list) for name in ours}
    for name, child in _interleaved(ours, options.rounds):
        conversations = {"one_deep_ms": _new(), "three_deep_ms": _new(DEEP)}
        # The first turn opens the child playbooks, and the second tells the gateway which workflow is active.
        await _talk(child, list(conversations.values()), 2)
        for _ in range(options.turns):
            for figure, conversation in conversations.items():
                times[name][figure] += (await _talk(child, [conversation], 1))["ms"]
        await child.ask("end", conversations=list(conversations.values()))
    return {name: {figure: median(ms) for figure, ms in taken.items()} for name, taken in times.items()}


async def throughput(running: Running, options: Namespace) -> Figures:
    rates = defaultdict(list)
    for name, child in _interleaved(running, options.rounds):
        conversations = [_new() for _ in range(options.conversations)]
        await _talk(child, conversations, 1)
        result = await _talk(child, conversations, CROWD_TURNS, seconds=CROWD_SECONDS)
        rates[name].append(len(result["ms"]) / result["seconds"])
        await child.ask("end", conversations=conversations)
    return {name: {"per_second": median(each), "per_second_by_round": each} for name, each in rates.items()}


@dataclass
class _Long:
    id: str = field(default_factory=_new)
    ms: list[float] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    """Stored bytes after the first turn, and after each whole stage."""
    stopped: str = ""


async def long(running: Running, options: Namespace) -> Figures:
    """One conversation each, in stages. A peer on Temporal that is slow and not the best is stopped early."""
    stage, talks = options.long // STAGES, {name: _Long() for name in running}
    for name, child in running.items():
        await _talk(child, [talks[name].id], 1)
        talks[name].sizes.append(await child.ask("history", conversation=talks[name].id))
    peers = [talk for name, talk in talks.items() if CONTENDERS[name].kind in TEMPORAL_PEERS]
    for name, child in _interleaved(running, STAGES):
        talk = talks[name]
        if talk.stopped:
            continue
        rivals = [peer for peer in peers if peer.ms and not peer.stopped] if talk in peers else []
        best = min(rivals, key=lambda peer: median(peer.ms[-stage:]), default=talk)
        if talk is not best and sum(talk.ms) > options.patience * 1000:
            talk.stopped = "stopped for time"
            continue
        result = await child.ask("talk", conversations=[talk.id], turns=stage)
        talk.ms += result["ms"]
        if result["terminated"]:
            talk.stopped = "terminated by Temporal"
        else:
            talk.sizes.append(await child.ask("history", conversation=talk.id))
    for name, child in running.items():
        await child.ask("end", conversations=[talks[name].id])
    return {name: _long_figures(talk, stage) for name, talk in talks.items()}


def _long_figures(talk: _Long, stage: int) -> dict[str, Any]:
    stages = min(STAGES // 4, (len(talk.sizes) - 1) // 2)
    figures = {"long_ms": median(talk.ms[-stage:]), "long_turns": len(talk.ms), "long_stopped": talk.stopped}
    if stages:
        figures["early_kb"] = (talk.sizes[stages] - talk.sizes[0]) / (stages * stage) / 1000
        figures["late_kb"] = (talk.sizes[-1] - talk.sizes[-1 - stages]) / (stages * stage) / 1000
    return figures
