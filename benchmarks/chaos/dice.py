"""Seeded chance, and the patterns that identify conversations and secrets in any text."""

import random
import re
from collections import Counter

SECRET = "hush-hush"
"""Begins every secret that the run makes up."""
FORGED = "forged"
CONVERSATION = re.compile(r"\bconv-\d+")


def customer_of(conversation):
    return f"owner.{conversation}"


def token_of(conversation):
    return f"{SECRET}-{conversation.replace('-', '')}-token"


class Dice(random.Random):
    """Seeded by what it decides on, so one conversation's luck does not depend on the timing of another."""

    def __init__(self, *subject):
        super().__init__(repr(subject))

    def pick(self, weights):
        return self.choices(list(weights), list(weights.values()))[0]


class Throws:
    """Gives other dice each time that the same subject comes up, so that a retry can fare better."""

    def __init__(self, seed):
        self._seed, self._counts = seed, Counter()

    def __call__(self, subject):
        self._counts[subject] += 1
        return Dice(self._seed, subject, self._counts[subject])
