"""What a model's function calls mean, once they have been checked against the release."""

import re
from typing import Any, Literal

from playcall.core.records import Record
from playcall.playbooks.definitions.base import State
from playcall.playbooks.flows.records import NluResult


class EntryPoint(Record, frozen=True, kw_only=True):
    """The playbook or flow to run, and what it is given."""

    kind: Literal["playbook", "flow"] = "playbook"
    name: str
    summary: str = ""
    inputs: dict[str, Any] = {}
    shares_outputs: bool = False
    """Its outputs go to the session, as those of a routine and of the start playbook do."""
    heard: NluResult | None = None
    """The calling flow's NLU result for this turn."""


class Question(Record, frozen=True, kw_only=True):
    """Asks the customer to confirm a write. The words for yes are stored, so old histories replay the same."""

    text: str
    yes: tuple[str, ...]
    polite: tuple[str, ...] = ()

    def is_agreed(self, answer: str) -> bool:
        """Only a plain yes counts: `yes, but half` and `ok?` do not."""
        words = set(re.findall(r"[\w'?？]+", answer.casefold().replace("’", "'")))
        return bool(words & set(self.yes)) and words <= {*self.yes, *self.polite}


class UseTool(Record, frozen=True, kw_only=True, tag="tool"):
    tool: str
    action: str
    arguments: dict[str, Any] = {}
    write: bool = False
    client: bool = False
    timeout: float = 30
    verbatim: bool = False
    """The output's `answer` goes to the customer as it is."""
    grounded: tuple[str, ...] = ()
    """Arguments that must have a source in the journal."""
    once: str = ""
    """A hash of the `once_per` arguments. Only one write may be made for each such hash."""
    question: Question | None = None
    approval: str | None = None
    """None unless a person must approve. It is then the queue that the guard names, or empty."""

    @property
    def needs_store(self) -> bool:
        """Whether a worker must check it first, even if the client runs it. A kill switch can stop any write."""
        return bool(self.write or self.grounded or self.once)


class RunChild(Record, frozen=True, kw_only=True, tag="descend"):
    entry: EntryPoint


class Finish(Record, frozen=True, kw_only=True, tag="finish"):
    state: State
    summary: str = ""
    outputs: dict[str, Any] = {}
    jump: EntryPoint | None = None
    """The routine that takes over."""


class SetWait(Record, frozen=True, kw_only=True, tag="promise"):
    """Wait for an outside event, or schedule a follow-up."""

    name: str
    awaits_event: bool = False
    after: float
    """Seconds until the follow-up, or until the wait is given up."""
    note: str = ""


class CancelWait(Record, frozen=True, kw_only=True, tag="withdraw"):
    """Cancel a wait or a follow-up."""

    name: str


class Reject(Record, frozen=True, kw_only=True, tag="reject"):
    """The call does not run, and the model is told why."""

    problem: str


Move = UseTool | RunChild | Finish | SetWait | CancelWait | Reject
