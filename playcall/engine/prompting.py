"""From a playbook's state to its prompt: the part of a model call that replay repeats."""

import hashlib
from base64 import urlsafe_b64encode
from functools import lru_cache
from types import ModuleType
from typing import Any

import msgspec

import playcall.playbooks.prompt
from playcall.core.model_messages import Prompt, PromptMessage
from playcall.engine.records.effects import CallModel, PromptRecord
from playcall.engine.versions import Version
from playcall.playbooks.definitions.playbook import MENTION
from playcall.playbooks.release import Release
from playcall.playbooks.selection import Selection

_RENDERERS: dict[Version, ModuleType] = {Version.FIRST: playcall.playbooks.prompt}
"""Each prompt renderer, under the engine version that brought it in. It has `RENDERER`, `opening` and `render`.

`playbooks/prompt.py` is always the newest. Before changing what it gives, copy it to `prompt_N.py` and point
its row here at the copy. Then raise its `RENDERER`, and add a row for it under a new engine version.
"""


def _renderer(effect: CallModel) -> ModuleType:
    return _RENDERERS[max(version for version in _RENDERERS if version <= effect.session.version)]


def visible_parameters(release: Release, effect: CallModel) -> dict[str, Any]:
    """The inputs that the playbook declares, and the session parameters that its text mentions.

    What the caller passed comes before the session's value, unless the name is trusted.
    """
    session, entry = effect.session, effect.frame.entry
    given = {name: value for name, value in entry.inputs.items() if name not in session.trusted}
    values = session.parameters | given
    return {name: values[name] for name in _visible_names(release, entry.name) if name in values}


def conversation_of(release: Release, effect: CallModel) -> tuple[PromptMessage, ...]:
    frame = effect.frame
    inherited = [wait.name for wait in effect.waits if wait.invocation != frame.id]
    note = _renderer(effect).opening(
        frame.entry.summary, visible_parameters(release, effect), frame.earlier, inherited
    )
    return (*note, *frame.transcript)


def prompt_for(release: Release, effect: CallModel, examples: Selection) -> tuple[Prompt, PromptRecord]:
    conversation = conversation_of(release, effect)
    prompt = _renderer(effect).render(
        release, effect.frame.entry.name, [used.position for used in examples.used], conversation
    )
    return prompt, PromptRecord(
        renderer=_renderer(effect).RENDERER,
        blocks=tuple(map(digest, blocks(prompt, conversation))),
        examples=examples,
    )


def blocks(prompt: Prompt, conversation: tuple[PromptMessage, ...]) -> list[bytes]:
    """Functions, instructions, examples and conversation, as JSON. Only the last is about a customer."""
    split = len(prompt.messages) - len(conversation)
    parts = (prompt.functions, prompt.system, prompt.messages[:split], prompt.messages[split:])
    return [msgspec.json.encode(part) for part in parts]


def digest(content: bytes) -> str:
    """The name of a piece of content: 144 bits of its SHA-256."""
    return urlsafe_b64encode(hashlib.sha256(content).digest()[:18]).decode()


@lru_cache(maxsize=1024)
def _visible_names(release: Release, name: str) -> tuple[str, ...]:
    playbook = release.playbooks[name]
    text = f"{release.agent.instructions}\n{playbook.goal}\n{playbook.steps}"
    return tuple(dict.fromkeys([*playbook.inputs, *MENTION.findall(text)]))
