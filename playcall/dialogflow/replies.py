"""What the bot says and does, in the terms that all versions of Google's API share."""

from collections.abc import Iterable
from typing import NamedTuple

from playcall.core.messages import Message, as_plain_text
from playcall.dialogflow.names import last_id
from playcall.dialogflow.wire import Json, struct
from playcall.engine.records.requests import Reply
from playcall.gateway.sessions import CONTEXT
from playcall.playbooks.release import Release


class Resources(NamedTuple):
    """Names an agent's parts as the client knows them: by their ids in Dialogflow, if they came from there."""

    agent: str
    release: Release

    def name(self, collection: str, name: str) -> str:
        return f"{self.agent}/{collection}/{self.id(collection, name)}"

    def id(self, collection: str, name: str) -> str:
        ids = (id for id, part in self.release.agent.dialogflow_ids.items() if part == f"{collection}/{name}")
        return last_id(next(ids, name))

    def callee(self, name: str) -> tuple[str, Json]:
        """Whether it is a `flow` or a `playbook`, and the fields that name it."""
        kind = "flow" if name in self.release.flows else "playbook"
        return kind, {kind: self.name(f"{kind}s", name), "display_name": name}


def response_messages(
    said: Iterable[Message], *, handoff: Json | None = None, ended: bool = False
) -> list[Json]:
    messages: list[Json] = []
    for message in said:
        if text := as_plain_text(message):
            messages.append({"text": {"text": [text]}})
        if message.payload is not None:
            messages.append({"payload": struct(message.payload)})
    if handoff is not None:
        messages.append({"live_agent_handoff": {"metadata": handoff}})
    if ended:
        messages.append({"end_interaction": {}})
    return messages


def session_parameters(reply: Reply) -> Json:
    """Without the payload and metadata that the client sent beside them."""
    return struct({name: value for name, value in reply.parameters.items() if name not in CONTEXT})
