"""A release: an agent folder, read, checked and frozen under the hash of its content."""

import hashlib
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field

from playcall.playbooks.definitions.agent import Agent
from playcall.playbooks.definitions.base import Definition
from playcall.playbooks.definitions.channel import StoredChannel
from playcall.playbooks.definitions.companion import Companion, Profile
from playcall.playbooks.definitions.flow import Flow, RouteGroup
from playcall.playbooks.definitions.guards import Guards
from playcall.playbooks.definitions.intent import Entity, Intent
from playcall.playbooks.definitions.model import ModelOverride
from playcall.playbooks.definitions.parameter import Parameter
from playcall.playbooks.definitions.playbook import Playbook, Reference
from playcall.playbooks.definitions.queue import Queue
from playcall.playbooks.definitions.tool import ExternalTool, Tool
from playcall.playbooks.definitions.webhook import Webhook

WEBHOOK_TOOL = "webhooks/"
"""Begins the name of the tool that stands for a flow's webhook. No file in tools/ can have such a name."""


class Action(Definition):
    """One thing that a tool can do, as the engine sees it."""

    tool: str
    name: str
    """Unique within the tool, and valid as a function name for every model."""
    description: str = ""
    parameters: dict[str, Any]
    """JSON Schema (2020-12, self-contained, an object) of the arguments that the model chooses."""
    result: dict[str, Any] = {}
    """JSON Schema of a successful output; empty if unknown."""
    effect: Literal["read", "write"]
    idempotent: bool = False
    """The write honours its idempotency key, so it is safe to send again."""
    runner: Literal["worker", "client"] = "worker"
    timeout: float = 30
    search: bool = False
    """The output is an `answer` with `snippets`, as data stores and web search give."""
    guards: Guards | None = None


class Signature(NamedTuple):
    """What a caller needs to know of a playbook or flow."""

    goal: str
    inputs: Mapping[str, Parameter]
    outputs: Mapping[str, Parameter]
    jump: bool
    """Running it ends the caller, as a routine does."""


class Release(Definition):
    """The store keeps the JSON of this model, so reading a release parses no YAML and runs no tool's code."""

    id: str
    agent: Agent
    playbooks: dict[str, Playbook] = {}
    flows: dict[str, Flow] = {}
    route_groups: dict[str, RouteGroup] = {}
    intents: dict[str, Intent] = {}
    entities: dict[str, Entity] = {}
    webhooks: dict[str, Webhook] = {}
    queues: dict[str, Queue] = {}
    companions: dict[str, Companion] = {}
    profiles: dict[str, Profile] = {}
    channels: dict[str, StoredChannel] = {}
    tools: dict[str, Tool | ExternalTool] = {}
    actions: dict[str, dict[str, Action]] = {}
    """By tool, then by action."""
    files: dict[str, bytes] = Field({}, exclude=True, repr=False)
    """Every file that the agent uses, by its POSIX path inside the folder."""

    def manifest(self) -> bytes:
        """With every default written out, so that a later Playcall's other defaults leave the release as it is."""
        return self.model_dump_json().encode()

    @classmethod
    def from_manifest(cls, manifest: bytes, files: dict[str, bytes]) -> Self:
        stored = cls.model_validate_json(manifest)
        actions = {
            tool: {name: stored._with_guards(action) for name, action in actions.items()}
            for tool, actions in stored.actions.items()
        }
        return stored.model_copy(update={"files": files, "actions": actions})

    def _with_guards(self, action: Action) -> Action:
        """Playcall 0.1 stored guards only in the definition of the tool or webhook."""
        if "guards" in action.model_fields_set:
            return action
        tool = self.definition_of(action.tool)
        guards = tool.guards if isinstance(tool, Webhook) else tool.guards_for(action.name)
        return action.model_copy(update={"guards": guards})

    def definition_of(self, tool: str) -> Tool | ExternalTool | Webhook:
        return self.tools[tool] if tool in self.tools else self.webhooks[tool.removeprefix(WEBHOOK_TOOL)]

    def callee(self, reference: Reference) -> Signature | None:
        if reference.kind == "PLAYBOOK" and (playbook := self.playbooks.get(reference.name)):
            return Signature(playbook.goal, playbook.inputs, playbook.outputs, playbook.type == "routine")
        if reference.kind == "FLOW" and (flow := self.flows.get(reference.name)):
            return Signature(flow.description or reference.name, flow.inputs, flow.outputs, jump=False)
        return None

    def own_models(self) -> dict[tuple[str, str], ModelOverride]:
        """The `model` of each playbook and companion, by its folder and name."""
        of_playbooks = {("playbooks", name): each.model for name, each in self.playbooks.items()}
        return of_playbooks | {("companions", name): each.model for name, each in self.companions.items()}

    @property
    def names_every_model(self) -> bool:
        return bool(self.playbooks) and all(each.model.name for each in self.playbooks.values())

    def action(self, tool: str, name: str) -> Action | None:
        """A tool's only action need not be named."""
        actions = self.actions.get(tool, {})
        return actions.get(name or (next(iter(actions)) if len(actions) == 1 else ""))

    def holding_out(self, playbook: str, position: int) -> Self:
        """The release with one example kept out of every prompt. Caches go by id, so it has its own."""
        examples = list(self.playbooks[playbook].examples)
        examples[position] = examples[position].model_copy(update={"selection": "never"})
        changed = {playbook: self.playbooks[playbook].model_copy(update={"examples": examples})}
        id = f"{self.id}-without-{list(self.playbooks).index(playbook)}-{position}"
        return self.model_copy(update={"id": id, "playbooks": self.playbooks | changed})

    def __hash__(self) -> int:
        return hash(self.id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Release) and other.id == self.id


def release_id(files: Mapping[str, bytes]) -> str:
    listing = b"".join(path.encode() + b"\0" + hashlib.sha256(files[path]).digest() for path in sorted(files))
    return hashlib.sha256(listing).hexdigest()[:32]
