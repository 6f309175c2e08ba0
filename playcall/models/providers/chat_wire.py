"""The Chat Completions format, as far as Playcall writes and reads it."""

import base64
from collections.abc import Sequence
from typing import Any

import msgspec

from playcall.core.model_messages import (
    Call,
    Function,
    ModelMessage,
    Prompt,
    PromptMessage,
    ProviderPart,
    UserMessage,
)
from playcall.models.attempt import arguments_of, parsed_arguments

UNSIGNED = "skip_thought_signature_validator"
"""What Google documents as the thought signature for a call that Gemini did not make."""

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
    reasoning_details: list[dict[str, Any]] | None = None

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
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class Chunk(msgspec.Struct):
    """One event of a stream, or a whole answer."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    error: Any = None
    model: str | None = None
    system_fingerprint: str | None = None


class _PartialCall:
    def __init__(self, id: str) -> None:
        self.id = id
        self.name = ""
        self.arguments: list[str] = []
        self.signature: bytes | None = None

    def call(self) -> Call:
        arguments = parsed_arguments("".join(self.arguments))
        return Call(id=self.id, name=self.name, arguments=arguments, signature=self.signature)


class CallDrafts:
    """Joins the fragments of calls. Servers variously omit or repeat the index, the id and the name."""

    def __init__(self) -> None:
        self._drafts: list[_PartialCall] = []
        self._latest: dict[int | None, _PartialCall] = {}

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
            draft = self._latest[delta.index] = _PartialCall(delta.id or "")
            self._drafts.append(draft)
        draft.id = draft.id or delta.id or ""
        draft.name = draft.name or function.name or ""
        draft.arguments.append(text)
        if delta.extra_content and delta.extra_content.google:
            draft.signature = delta.extra_content.google.thought_signature
        return len(text) + 1

    @staticmethod
    def _is_new(draft: _PartialCall, id: str | None, name: str, text: str) -> bool:
        if name != draft.name or (id and draft.id and id != draft.id):
            return True
        return text.startswith("{") and any(draft.arguments) and isinstance(draft.call().arguments, dict)

    def calls(self) -> list[Call]:
        return [draft.call() for draft in self._drafts]


class ReasoningDraft:
    """Joins the fragments of a model's reasoning, and remembers the field in which it must go back."""

    def __init__(self) -> None:
        self._field = ""
        self._text: list[str] = []
        self._details: list[dict[str, Any]] = []

    def add(self, delta: Delta) -> None:
        if isinstance(text := delta.reasoning_content or delta.reasoning, str):
            self._field = "reasoning_content" if delta.reasoning_content else "reasoning"
            self._text.append(text)
        for detail in delta.reasoning_details or ():
            last = self._details[-1] if self._details else {}
            key = "summary" if detail.get("type") == "reasoning.summary" else "text"
            if "data" not in detail and last and all(last.get(k) == detail.get(k) for k in ("type", "index")):
                joined = f"{last.get(key) or ''}{detail.get(key) or ''}"
                last |= {name: value for name, value in detail.items() if value} | {key: joined}
            else:
                self._details.append(detail)

    def parts(self) -> list[ProviderPart]:
        if self._details:
            return [ProviderPart(kind="reasoning", details={"reasoning_details": self._details})]
        return (
            [ProviderPart(kind="reasoning", details={self._field: "".join(self._text)})] if self._text else []
        )


def tools_of(functions: Sequence[Function]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {"name": f.name, "description": f.description, "parameters": f.parameters},
        }
        for f in functions
    ]


def text_of(output: Any) -> str:
    return output if isinstance(output, str) else _encode(output).decode()


def request_body(prompt: Prompt, *, signed: bool, with_reasoning: bool) -> dict[str, Any]:
    """`signed` is for Gemini, which wants a thought signature on the first call of each message.

    `with_reasoning` is for DeepSeek, which wants that field even on the messages of examples.
    """
    messages = [{"role": "system", "content": prompt.system}] if prompt.system else []
    messages += [_message(message, signed, with_reasoning) for message in prompt.messages]
    body: dict[str, Any] = {"messages": messages, "stream": True}
    if prompt.functions:
        body["tools"] = tools_of(prompt.functions)
    return body


def _message(message: PromptMessage, signed: bool, with_reasoning: bool) -> dict[str, Any]:
    if isinstance(message, UserMessage):
        return {"role": "user", "content": message.text}
    if not isinstance(message, ModelMessage):
        return {"role": "tool", "tool_call_id": message.call_id, "content": text_of(message.output)}
    wire: dict[str, Any] = {"role": "assistant", "content": message.text or None}
    if message.calls:
        wire["tool_calls"] = [_call(call, signed, first=not i) for i, call in enumerate(message.calls)]
    if with_reasoning:
        wire["reasoning_content"] = ""
    for part in message.parts:
        wire |= part.details or {}
    return wire


def _call(call: Call, signed: bool, *, first: bool) -> dict[str, Any]:
    wire: dict[str, Any] = {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": _encode(arguments_of(call)).decode()},
    }
    if signed and (call.signature or first):
        signature = base64.b64encode(call.signature).decode() if call.signature else UNSIGNED
        wire["extra_content"] = {"google": {"thought_signature": signature}}
    return wire
