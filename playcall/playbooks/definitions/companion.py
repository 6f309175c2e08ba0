"""Companions, which help the person who has a conversation, and the profiles that name them."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from playcall.playbooks.definitions.base import Definition, Words, from_name
from playcall.playbooks.definitions.model import ModelOverride, OwnModel

DEFAULT = "default"

Trigger = Literal["customer_message", "agent_message", "end_of_utterance", "never"]


class CompanionTool(Definition):
    name: str
    """A data store, web search, OpenAPI tool or Python tool."""
    use: Literal["both", "reactive", "proactive"] = "both"
    """`reactive` serves only the assistant's answers, and `proactive` only guidance."""
    confirm: bool = False
    """The tool's reads wait for the person's confirmation, as writes always do."""


class GuidanceEntry(Definition):
    name: Words
    """The entry's name. It replaces a playbook of the same name."""
    description: str = ""
    """Background for the person and the model, and more words by which the entry is found."""
    condition: str = ""
    """When the entry applies, in plain words. Left out, it applies whenever no other does."""
    steps: list[Words] = Field(min_length=1)
    """What the person should do, in order. They are shown as written."""
    tools: list[str] = []
    """Tools that guidance may use while this entry applies, beside the companion's proactive ones."""
    trigger: Trigger | None = None
    """Whose message sets this entry off. By default, as for the companion."""
    suggest_reply: bool = True
    """Guidance comes with a sample reply."""


class Companion(Definition):
    description: str = ""
    """A note for authors."""
    instructions: str = ""
    """Instructions for all guidance."""
    assistant_instructions: str = ""
    """Instructions for all answers to the person's questions."""
    model: OwnModel = ModelOverride()
    """Another model for this companion, or other settings than those in `agent.yaml`."""
    trigger: Trigger = "customer_message"
    """Whose message sets guidance off. `end_of_utterance` is anyone's."""
    tools: list[
        Annotated[CompanionTool, BeforeValidator(from_name, json_schema_input_type=str | CompanionTool)]
    ] = []
    """The tools that the companion may use."""
    guidance: list[GuidanceEntry] = []
    """Procedures that the companion guides the person through."""
    use_playbooks: bool = True
    """The agent's playbooks serve as guidance entries too."""
    fallback: Words = "I found nothing on that in the knowledge that I can search."
    """The answer when the model has none, or cites sources although no search found any."""


class Profile(Definition):
    description: str = ""
    """A note for authors."""
    companion: str = DEFAULT
    """The companion that the profile uses."""
    queues: list[str] = []
    """Conversations in these queues use this profile, unless they were started under another."""
