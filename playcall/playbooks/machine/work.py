"""The activities that workflows call by name, and the arguments that are not effects themselves."""

from playcall.playbooks.facts import Unstored
from playcall.playbooks.machine.effects import CallTool
from playcall.playbooks.messages import Record

THINK = "think"
ADVANCE = "advance"
REACT = "react"
READ = "read"
WRITE = "write"
FLUSH = "flush"
RECOVER = "recover"

MAX_ATTEMPTS = 4
"""At a model or tool call. The last attempt gives its failure as a result."""
TIMER_DELAY = 1
"""Seconds of backoff from which a local activity waits on a timer, and its workflow task can end."""


class Facts(Record, frozen=True, kw_only=True):
    conversation: str
    journal: Unstored


class WriteOrder(Record, frozen=True, kw_only=True):
    """The facts lead up to the decision to write, and are stored before it is carried out."""

    call: CallTool
    journal: Unstored


class Loss(Record, frozen=True, kw_only=True):
    """A child ended without giving the baton back."""

    facts: Facts
    workflow: str
    at: float
