"""The session as flows and playbook handlers see it: they read and set parameters, and say messages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from playcall.core.expressions.language import holds
from playcall.core.expressions.templates import render, resolve
from playcall.core.expressions.values import Scope, key_in
from playcall.core.languages import languages_for
from playcall.core.messages import Message
from playcall.core.session import MAX_SESSION_BYTES
from playcall.playbooks.definitions.handler import ResponseMessage
from playcall.playbooks.release import Release

LOCAL = "$flow."


class SessionOverflow(Exception):
    """A flow or handler has set more parameters than a session can hold."""


@dataclass(frozen=True, kw_only=True)
class FlowContext:
    release: Release
    parameters: Mapping[str, Any]
    now: datetime
    """In the agent's time zone."""
    seed: str
    """For random choices. It differs at every step, and is the same on replay."""
    language: str
    conversation: str
    turn: str
    text: str = ""
    event: str = ""
    payload: Any = None
    """The event's data."""
    trusted: tuple[str, ...] = ()
    callers: tuple[str, ...] = ()
    """The flows that called this one, up to and including the nearest playbook."""


def is_among(name: str, names: Iterable[str]) -> bool:
    return name.lower() in map(str.lower, names)


def session_name(target: str) -> str:
    return target.removeprefix("$session.params.")


def arguments_of(templates: Mapping[str, Any], scope: Scope) -> dict[str, Any]:
    """A reference with no value leaves its argument out. Only a written null is sent as one."""
    filled = {name: resolve(template, scope) for name, template in templates.items()}
    return {name: value for name, value in filled.items() if value is not None or templates[name] is None}


class FlowSession:
    """A working copy of the parameters, which remembers what changed and what was said."""

    def __init__(self, context: FlowContext, local: Mapping[str, Any] | None = None) -> None:
        self.context = context
        self.parameters = dict(context.parameters)
        self.local = dict(local or {})
        self.changes: dict[str, Any] = {}
        self.said: list[Message] = []
        self.values: dict[str, Any] = {
            "session": {"params": self.parameters},
            "flow": self.local,
            "request": {
                "session-id": context.conversation,
                "language": context.language,
                "user-utterance": context.text,
                "payload": context.payload,
            },
            "last-user-utterance": context.text,
        }
        self.scope = Scope(values=self.values, now=context.now, seed=context.seed, language=context.language)

    def get(self, name: str) -> Any:
        return self.parameters.get(key_in(self.parameters, name))

    def put(self, target: str, value: Any) -> None:
        """Sets a parameter, unless it is trusted. Flows and handlers set parameters only through this."""
        if target.startswith(LOCAL):
            store, name = self.local, key_in(self.local, target.removeprefix(LOCAL))
        else:
            declared = key_in(self.context.release.agent.parameters, session_name(target))
            store, name = self.parameters, key_in(self.parameters, declared)
            if is_among(name, self.context.trusted):
                return
            if value != store.get(name) or type(value) is not type(store.get(name)):
                self.changes[name] = value
        if value is None:
            store.pop(name, None)
        else:
            store[name] = value
            if len(msgspec.json.encode(store)) > MAX_SESSION_BYTES:
                raise SessionOverflow(f"set more than {MAX_SESSION_BYTES:,} bytes of parameters")

    def preset(self, presets: Mapping[str, Any]) -> None:
        for target, template in presets.items():
            self.put(target, resolve(template, self.scope))

    def say(self, messages: Sequence[ResponseMessage]) -> None:
        self.said += self._words(messages, self.context.release.agent.language)

    def _words(self, messages: Sequence[ResponseMessage], default: str) -> Iterator[Message]:
        written = {message.language or default for message in messages}
        fitting = languages_for(self.context.language, written) or languages_for(default, written)
        for message in messages:
            language = message.language or default
            if language not in fitting and (message.language or not message.cases):
                continue
            if message.payload is not None:
                yield Message(payload=resolve(message.payload, self.scope))
            elif message.text:
                if text := render(self.scope.random.choice(message.text), self.scope).strip():
                    yield Message(text=text)
            elif case := next((case for case in message.cases if holds(case.when, self.scope)), None):
                yield from self._words(case.say, language)
