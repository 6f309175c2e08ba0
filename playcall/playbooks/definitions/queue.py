"""`queues/NAME.yaml`: which tickets come to a queue, who may take them, and how long they may wait."""

from datetime import date
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from playcall.playbooks.definitions.base import Definition, Duration, Words
from playcall.playbooks.opening_hours import parse_days, parse_spans

Cause = Literal["escalated", "failed", "approval", "takeover"]
"""Why a conversation came to people."""
Priority = Annotated[int, Field(ge=-1000, le=1000)]
Names = Annotated[list[Words], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def _days(text: str) -> str:
    parse_days(text)
    return text


def _spans(text: str) -> str:
    parse_spans(text)
    return text


class QueueRoute(Definition):
    """Brings a ticket to the queue if everything that it names fits."""

    playbooks: Names = []
    """One of these playbooks or flows was open."""
    languages: Names = []
    """The conversation is in one of these languages; `de` covers `de-AT`."""
    causes: list[Cause] = []
    """The ticket was opened for one of these causes."""
    when: str = ""
    """A condition without functions, on the ticket's parameters and an approval's arguments."""
    priority: Priority | None = None
    """The ticket's priority, in place of the queue's."""
    skills: Names = []
    """Skills that the ticket needs, besides the queue's."""


class SlaStep(Definition):
    """Sends `ticket.overdue` when a ticket has waited too long, and may raise its priority or move it."""

    after: Duration
    """How long the ticket has waited in this queue, counting opening hours only."""
    priority: Priority | None = None
    """Raise the ticket's priority to this."""
    overflow: str = ""
    """Move the ticket to this queue."""


class Queue(Definition):
    description: str = ""
    """What the queue is for."""
    routes: list[QueueRoute] = []
    """A ticket that fits no queue's routes goes to `default`."""
    priority: Priority = 0
    """Tickets of higher priority are taken first, and then older ones."""
    skills: Names = []
    """A person needs all of these to take a ticket."""
    hours: dict[Annotated[str, AfterValidator(_days)], Annotated[str, AfterValidator(_spans)]] = {}
    """Such as `mon-fri: 09:00-12:00, 13:00-17:00`. Left out, the queue is always open."""
    holidays: list[date] = []
    """Days on which no span of `hours` begins."""
    time_zone: str = ""
    """An IANA name, for `hours` and `holidays`. By default, the agent's."""
    when_closed: Names = []
    """While the queue is closed, its waiting tickets go to the first of these queues that is open."""
    closed_message: Words | Annotated[dict[str, Words], Field(min_length=1)] | None = None
    """Said when a ticket arrives while the queue is closed: one text, or one for each language."""
    sla: list[SlaStep] = []
    quiet_after: Duration | None = 900
    """How long a holder may do nothing before the ticket returns to the queue. `null` is never."""

    @model_validator(mode="after")
    def _steps_in_order(self) -> Self:
        for earlier, later in pairwise(self.sla):
            if later.after <= earlier.after:
                raise ValueError("each `sla` step's `after` must be longer than that of the step before")
        return self
