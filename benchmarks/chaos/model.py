"""A model that answers at random, and sometimes not at all."""

import asyncio
import itertools
import json
import re
from collections import Counter

from benchmarks.chaos.dice import CONVERSATION, FORGED, SECRET, Throws
from tests.support.model import Asked, Says, call, chunks, finish

MOVES = {
    "text": 62,
    "balance": 10,
    "credit": 5,
    "pay": 5,
    "several calls": 1,
    "child": 7,
    "finish": 3,
    "follow-up": 1,
    "escalate": 0.7,
    "mistake": 3,
}
TROUBLES = {None: 96, "429": 0.7, "500": 1, "drop": 0.7, "cut": 0.7, "slow": 0.3, "timeout": 0.02}
_SLOW = 4
"""Seconds. Longer than a workflow task may take, so the worker has to renew it."""
_TURN = re.compile(r"conv-\d+ t\d+")


def is_companion(asked):
    return asked.system.startswith("You assist a human support agent")


class RandomModel:
    def __init__(self, seed, *, timeouts):
        """The engine waits a minute for a silent model, so short runs do without `timeouts`."""
        self._throws, self._serials = Throws(seed), itertools.count(1)
        self._troubles = TROUBLES if timeouts else TROUBLES | {"timeout": 0}
        self.calm = False
        """Only answer with text, so that every conversation becomes idle."""
        self.counts = Counter()
        self.leaks = []

    async def __call__(self, exchange):
        prompt = exchange.body.decode()
        asked, about = Asked(json.loads(prompt)), sorted(set(CONVERSATION.findall(prompt)))
        if SECRET in prompt:
            self.leaks.append((about[0], "A prompt holds a secret."))
        if len(about) > 1:
            self.leaks.append((about[0], f"A prompt also holds data of {about[1]}."))
        if is_companion(asked):
            return exchange.answer(200, "".join(chunks(Says())))
        dice, serial = self._throws(tuple(_TURN.findall(prompt)[-1:])), next(self._serials)
        move, trouble = ("text", None) if self.calm else (dice.pick(MOVES), dice.pick(self._troubles))
        self.counts["calls"] += 1
        self.counts[trouble or "sound"] += 1
        if trouble == "slow":
            await asyncio.sleep(_SLOW)
        match trouble:
            case "429" | "500":
                key = exchange.headers["authorization"].removeprefix("Bearer ")
                exchange.answer(int(trouble), {"error": {"message": f"Not now, {key}."}})
            case "drop":
                exchange.drop()
            case "timeout":
                await exchange.ignore()
            case _:
                says = _answer(move, asked, dice, f"m{serial}")
                exchange.answer(200, "".join(chunks(says, serial)), cut=trouble == "cut")
        return None


def _answer(move, asked, dice, mark):
    """No two answers have the same `mark`, so whatever comes of one can be traced to it."""
    children = [name for name in asked.functions if name.startswith("run_")]
    match move:
        case "balance" | "credit" | "pay":
            return call(move, ref=mark)
        case "several calls":
            calls = (call(name, ref=f"{mark}{name}") for name in ("pay", "balance", "credit"))
            return sum(calls, Says(f"Wait {mark}."))
        case "child" if children:
            return call(children[0], summary=mark)
        case "finish" if asked.goal != "lobby" or dice.random() < 0.2:
            return finish(dice.choice(["OK", "OK", "CANCELLED"]), mark)
        case "follow-up" if "schedule_reminder" in asked.functions:
            return call("schedule_reminder", note=mark)
        case "escalate":
            return finish(dice.choice(["ESCALATED", "FAILED"]), mark)
        case "mistake":
            return dice.choice(
                [
                    Says(),
                    call("no_such_function"),
                    call("pay"),
                    Says(calls=[("pay", '{"ref": ')]),
                    call("pay", ref=mark, customer=FORGED),
                    call("pay", ref=mark) + call("pay", ref=mark),
                    finish("OK", mark, customer=FORGED) if asked.goal != "lobby" else finish("MAYBE"),
                ]
            )
    return Says(f"Answer {mark}.")
