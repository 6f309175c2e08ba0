"""`agent.yaml`: the settings of a whole agent."""

from typing import Literal

from pydantic import Field

from playcall.playbooks.definitions.base import Definition, Duration, Words
from playcall.playbooks.definitions.model import ModelSettings
from playcall.playbooks.definitions.notify import Notify
from playcall.playbooks.definitions.parameter import SessionParameter
from playcall.playbooks.definitions.privacy import PrivacySettings


class Limits(Definition):
    """Reaching a limit on steps, depth, corrections or repeats escalates the conversation."""

    steps_per_turn: int = Field(40, ge=1, le=500)
    """Model calls in one turn, over all playbooks."""
    depth: int = Field(6, ge=1, le=20)
    """Playbooks and flows open at once."""
    corrections: int = Field(3, ge=0, le=20)
    """How many unusable answers in a row the model is asked to correct."""
    repeats: int = Field(5, ge=2, le=500)
    """This many equal replies, or equal calls with equal results, in a row count as no progress."""
    client_tool_timeout: Duration = 300.0
    """How long the client application may take to run a client function."""
    turns_per_run: int = Field(50, ge=1, le=500)
    """Turns after which a workflow continues as new, with an empty history."""


class IdleSettings(Definition):
    """When a customer is silent. Neither applies while a wait, follow-up, client function or ticket is open."""

    nudge_after: Duration | None = None
    """Silence after which the `nudge` message is sent, once."""
    close_after: Duration | None = 86400.0
    """Silence after which the conversation is closed. `null` is never."""


Occasion = Literal["escalated", "failed", "goodbye", "nudge"]


class Agent(Definition):
    format: Literal[1] = 1
    """The version of the agent folder's format."""
    name: str = Field(min_length=1)
    """The agent's name, by which a turn chooses among several agents."""
    start: str
    """The playbook or flow that a conversation begins in."""
    description: str = ""
    """What the agent is for."""
    instructions: str = ""
    """Rules for every playbook, such as tone of voice."""
    language: str = "en"
    """The language of a conversation that names none."""
    languages: list[str] = []
    """Further languages that the agent supports, as tags such as `de` or `pt-BR`."""
    time_zone: str = "UTC"
    """An IANA name, such as `Europe/Berlin`, for dates that customers give and for opening hours."""
    parameters: dict[str, SessionParameter] = {}
    """Session parameters, which last for the whole conversation."""
    model: ModelSettings = ModelSettings()
    limits: Limits = Limits()
    idle: IdleSettings = IdleSettings()
    privacy: PrivacySettings = PrivacySettings()
    notify: list[Notify] = []
    """Webhooks that are told of tickets, and of messages that answer no request."""
    dialogflow_ids: dict[str, str] = {}
    """Ids that Google's clients use, each with what it names: `agent`, `playbooks/NAME`, `tools/NAME`,
    `flows/NAME` or `flows/NAME/pages/PAGE`. A flow that shares its id with a playbook is under `flows/ID`."""
    messages: dict[Occasion, Words | dict[str, Words]] = {}
    """The engine's own notices to the customer: each is one text, or one for each language."""
