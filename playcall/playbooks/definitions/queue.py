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
    """The conversation's language; `de` covers `de-AT`."""
    causes: list[Cause] = []
    when: str = ""
    """A condition on parameters, such as `amount > 500`. One that cannot be decided does not hold."""
    priority: Priority | None = None
    """In place of the queue's. Of several routes that fit, the one with the highest wins."""
    skills: Names = []
    """Needed beside the queue's."""


class SlaStep(Definition):
    after: Duration
    """How long the ticket has waited in this queue, counting opening hours only."""
    priority: Priority | None = None
    """Raise the ticket's priority to this."""
    overflow: str = ""
    """Move the ticket to this queue."""


class Queue(Definition):
    description: str = ""
    routes: list[QueueRoute] = []
    """A ticket that fits no queue's routes goes to `default`."""
    priority: Priority = 0
    """Higher is taken first."""
    skills: Names = []
    """A person needs all of these to take a ticket."""
    hours: dict[Annotated[str, AfterValidator(_days)], Annotated[str, AfterValidator(_spans)]] = {}
    """Such as `mon-fri: 09:00-12:00, 13:00-17:00`. Left out, the queue is always open."""
    holidays: list[date] = []
    time_zone: str = ""
    """Left out, the agent's."""
    when_closed: Names = []
    """While the queue is closed, its waiting tickets go to the first of these queues that is open."""
    closed_message: Words | Annotated[dict[str, Words], Field(min_length=1)] | None = None
    """What the customer is told when the queue is closed: one text, or one for each language."""
    sla: list[SlaStep] = []
    quiet_after: Duration | None = 900
    """How long a holder may do nothing before the ticket returns to the queue."""

    @model_validator(mode="after")
    def _steps_in_order(self) -> Self:
        for earlier, later in pairwise(self.sla):
            if later.after <= earlier.after:
                raise ValueError("each `sla` step's `after` must be longer than that of the step before")
        return self
