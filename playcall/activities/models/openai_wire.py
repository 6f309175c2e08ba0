"""The Chat Completions format, as far as Playcall writes and reads it."""

import base64
import re
from typing import Any

import msgspec

from playcall.activities.models.attempt import UNSIGNED, arguments_of
from playcall.playbooks.messages import Call, Message, ModelMessage, Prompt, UserMessage

_NOT_IN_NAMES = re.compile(r"[^A-Za-z0-9_-]")
_encode = msgspec.json.Encoder().encode


class FunctionDelta(msgspec.Struct):
    name: str | None = None
    arguments: Any = None


class _Google(msgspec.Struct):
    thought_signature: bytes | None = None


class _Extra(msgspec.Struct):
    google: _Google | None = None


class CallDelta(msgspec.Struct):
    index: int | None = None
    id: str | None = None
    function: FunctionDelta | None = None
    extra_content: _Extra | None = None


class _Part(msgspec.Struct):
    type: str = "text"
    text: str = ""


class Delta(msgspec.Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[CallDelta] | None = None
    reasoning: Any = None
    reasoning_content: Any = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content if part.type == "text")
        return self.content or self.refusal or ""


class _Choice(msgspec.Struct):
    delta: Delta | None = None
    message: Delta | None = None
    finish_reason: str | None = None


class _Details(msgspec.Struct):
    cached_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None


class Chunk(msgspec.Struct):
    """One event of a stream, or a whole answer."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None


decode_chunk = msgspec.json.Decoder(Chunk).decode


class _Draft:
    def __init__(self, id: str) -> None:
        self.id = id
        self.name = ""
        self.arguments: list[str] = []
        self.signature: bytes | None = None

    def call(self) -> Call:
        text = "".join(self.arguments)
        try:
            value = msgspec.json.decode(text) if text.strip() else {}
        except (msgspec.DecodeError, RecursionError):
            value = None
        arguments = value if isinstance(value, dict) else text
        return Call(id=self.id, name=self.name, arguments=arguments, signature=self.signature)


class CallDrafts:
    """Joins the fragments of calls. Servers variously omit or repeat the index, the id and the name."""

    def __init__(self) -> None:
        self._drafts: list[_Draft] = []
        self._latest: dict[int | None, _Draft] = {}

    def add(self, delta: CallDelta) -> int:
        """Returns the number of characters that the fragment added."""
        function = delta.function or FunctionDelta()
        text = function.arguments or ""
        if not isinstance(text, str):
            text = _encode(text).decode()
        draft = self._latest.get(delta.index)
        if draft is None or (
            function.name and draft.name and self._is_new(draft, delta.id, function.name, text)
        ):
            draft = self._latest[delta.index] = _Draft(delta.id or "")
            self._drafts.append(draft)
        draft.id = draft.id or delta.id or ""
        draft.name = draft.name or function.name or ""
        draft.arguments.append(text)
        if delta.extra_content and delta.extra_content.google:
            draft.signature = delta.extra_content.google.thought_signature
        return len(text) + 1

    @staticmethod
    def _is_new(draft: _Draft, id: str | None, name: str, text: str) -> bool:
        if name != draft.name or (id and draft.id and id != draft.id):
            return True
        return text.startswith("{") and any(draft.arguments) and isinstance(draft.call().arguments, dict)

    def calls(self) -> list[Call]:
        return [draft.call() for draft in self._drafts]


def request_body(prompt: Prompt, *, signed: bool) -> dict[str, Any]:
    """`signed` is for Gemini, which wants a thought signature on the first call of each message."""
    messages = [{"role": "system", "content": prompt.system}] if prompt.system else []
    messages += [_message(message, signed) for message in prompt.messages]
    body: dict[str, Any] = {"messages": messages, "stream": True}
    if prompt.functions:
        body["tools"] = [
            {
                "type": "function",
                "function": {"name": f.name, "description": f.description, "parameters": f.parameters},
            }
            for f in prompt.functions
        ]
    return body


def _message(message: Message, signed: bool) -> dict[str, Any]:
    if isinstance(message, UserMessage):
        return {"role": "user", "content": message.text}
    if isinstance(message, ModelMessage):
        if not message.calls:
            return {"role": "assistant", "content": message.text}
        calls = [_call(call, signed, first=not i) for i, call in enumerate(message.calls)]
        return {"role": "assistant", "content": message.text or None, "tool_calls": calls}
    output = message.output
    content = output if isinstance(output, str) else _encode(output).decode()
    return {"role": "tool", "tool_call_id": message.call_id, "content": content}


def _call(call: Call, signed: bool, *, first: bool) -> dict[str, Any]:
    # A name that the model made up may be one that the server would refuse to take back.
    name = _NOT_IN_NAMES.sub("_", call.name) or "_"
    wire: dict[str, Any] = {
        "id": call.id,
        "type": "function",
        "function": {"name": name, "arguments": _encode(arguments_of(call)).decode()},
    }
    if signed and (call.signature or first):
        signature = base64.b64encode(call.signature).decode() if call.signature else UNSIGNED
        wire["extra_content"] = {"google": {"thought_signature": signature}}
    return wire
