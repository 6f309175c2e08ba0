"""What a model's server turns out to need, beyond what its adapter knew, and how a prompt is fitted to that.

No library knows every model, and a gateway may hide which one it serves. So when a server rejects a request
with a message that suggests a quirk, the request is changed and sent again. The quirk is kept if that works.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from enum import Enum
from typing import get_args

from msgspec.structs import replace

from playcall.core.model_messages import (
    ModelMessage,
    Prompt,
    PromptMessage,
    ResultMessage,
    Thinking,
    UserMessage,
)
from playcall.core.tokens import estimate_tokens

THINKING_TOKENS: dict[Thinking | None, int] = {"medium": 16_384, "high": 32_768}
LEAST_THINKING_TOKENS = 6144
"""These go on top of the output limit of a model that thinks, since its thoughts count against that limit."""

OPENING = UserMessage(text="(The conversation begins.)")
GO_ON = UserMessage(text="(Continue.)")
NO_REPLY = ModelMessage(text="(No reply.)")

_LEVEL = r"reasoning|thinking|\bthink\b|effort"


class Quirk(Enum):
    """What the server needs, for `playcall doctor`, and the words of a rejection that point to it.

    They are tried in this order, and only if they change the request.
    """

    WANTS_REASONING_BACK = (
        "wants `reasoning_content` with every call",
        r"reasoning_content.*(passed back|missing)|missing.*reasoning_content",
    )
    STALE_REASONING = (
        "could not verify earlier reasoning",
        r"signature|encrypted.content|thinking.{0,30}block|reasoning.{0,20}item",
    )
    REFUSES_REASONING_BACK = (
        "refuses its own reasoning in a prompt",
        r"(assistant|messages).{0,40}reasoning|reasoning_(content|details)",
    )
    SHORT_IDS = "wants plain, distinct call ids", r"(call|tool.?use)\W{0,2}_?ids?\b|call\S*\.id"
    STRICT_TURNS = "wants the model to speak after each result", r"alternate|\broles?\b"
    NO_TEMPERATURE = "takes no `temperature`", r"temperature"
    NO_STREAM_OPTIONS = "takes no `stream_options`", r"stream_options"
    NO_TEMPLATE_OPTIONS = "takes no `chat_template_kwargs`", r"chat_template_kwargs"
    NO_CACHED_MESSAGES = "caches only the instructions", r"cach(e|ing)"
    NO_CACHE = "takes no request to cache", r"cach(e|ing)"
    NEW_LIMIT_NAME = (
        "wants `max_completion_tokens`",
        r"^(?=.*max_tokens)(?=.*(support|unknown|unrecognized|not permitted|not allowed))",
    )
    THINKS = "thinks unless told otherwise", r"reasoning_effort"
    MAY_THINK = "was cut short in what may have been reasoning", r"(?!)"
    NO_HEADROOM = "allows no tokens for thinking on top of the limit", r"max[a-z_]*tokens|maximum tokens"
    NOT_NONE = "refuses the thinking level `none`", _LEVEL
    NOT_MINIMAL = "refuses the thinking level `minimal`", _LEVEL
    NOT_LOW = "refuses the thinking level `low`", _LEVEL
    NOT_MEDIUM = "refuses the thinking level `medium`", _LEVEL
    NOT_HIGH = "refuses the thinking level `high`", _LEVEL

    __hash__ = object.__hash__  # Enum's own is written in Python, and every call looks up a dozen.

    def __init__(self, description: str, words: str) -> None:
        self.description = description
        self.words = re.compile(words, re.IGNORECASE | re.DOTALL)


Quirks = frozenset[Quirk]

_REFUSED = {level: Quirk[f"NOT_{level.upper()}"] for level in get_args(Thinking)}


def with_settings(prompt: Prompt, quirks: Quirks, context_tokens: int | None) -> Prompt:
    """The prompt with a temperature, thinking level and output limit that the server takes."""
    levels: list[Thinking] = [prompt.thinking, "low", "none"] if prompt.thinking else []
    thinking = next((level for level in levels if _REFUSED[level] not in quirks), None)
    limit = prompt.max_output_tokens
    thinks = Quirk.THINKS in quirks or Quirk.MAY_THINK in quirks or thinking not in ("none", None)
    if thinks and Quirk.NO_HEADROOM not in quirks:
        roomy = limit + THINKING_TOKENS.get(thinking, LEAST_THINKING_TOKENS)
        limit = max(limit, min(roomy, context_tokens - estimate_tokens(prompt))) if context_tokens else roomy
    temperature = None if Quirk.NO_TEMPERATURE in quirks else prompt.temperature
    return replace(prompt, thinking=thinking, temperature=temperature, max_output_tokens=limit)


def fitted_messages(messages: list[PromptMessage], author: str, quirks: Quirks) -> tuple[PromptMessage, ...]:
    """Leaves out what another model attached, as before a fallback or a change of `--model`."""
    if Quirk.SHORT_IDS in quirks:
        messages = _with_short_ids(messages)
    if Quirk.STALE_REASONING in quirks:
        messages = list(map(_unsigned, messages))
    authors = ("",) if Quirk.REFUSES_REASONING_BACK in quirks else ("", author)
    return tuple(
        [replace(m, parts=()) if type(m) is ModelMessage and m.author not in authors else m for m in messages]
    )


def _unsigned(message: PromptMessage) -> PromptMessage:
    if not isinstance(message, ModelMessage):
        return message
    calls = tuple(replace(call, signature=None) for call in message.calls)
    return ModelMessage(text=message.text, calls=calls)


def _with_short_ids(messages: list[PromptMessage]) -> list[PromptMessage]:
    """Nine letters and digits is the one form that every server takes. Some also refuse an id that comes twice."""
    times: Counter[str] = Counter()

    def short(id: str) -> str:
        if times[id] == 1 and re.fullmatch("[A-Za-z0-9]{9}", id):
            return id
        return hashlib.sha256(f"{times[id]} {id}".encode()).hexdigest()[:9]

    changed: list[PromptMessage] = []
    for message in messages:
        if isinstance(message, ModelMessage):
            times.update(call.id for call in message.calls)
            calls = tuple(replace(call, id=short(call.id)) for call in message.calls)
            message = replace(message, calls=calls)
        elif isinstance(message, ResultMessage):
            message = replace(message, call_id=short(message.call_id))
        changed.append(message)
    return changed


def in_turns(prompt: Prompt, *, strict: bool) -> Prompt:
    """The user speaks first, the model not last, and neither of them twice in a row. The engine allows any order.

    `strict` is for servers that also want the model to speak between a function's result and the user.
    """
    turns: list[PromptMessage] = []
    _extend(turns, prompt.messages[: prompt.shared], strict)
    shared = len(turns)
    _extend(turns, prompt.messages[prompt.shared :], strict)
    if not turns or isinstance(turns[-1], ModelMessage):
        turns.append(GO_ON if turns else OPENING)
    return replace(prompt, messages=tuple(turns), shared=shared)


def _extend(turns: list[PromptMessage], messages: Iterable[PromptMessage], strict: bool) -> None:
    for message in messages:
        last = turns[-1] if turns else None
        if isinstance(message, UserMessage):
            if not message.text.strip():
                continue
            if isinstance(last, UserMessage):
                turns[-1] = UserMessage(text=f"{last.text}\n{message.text}")
                continue
            if strict and isinstance(last, ResultMessage):
                turns.append(NO_REPLY)
        elif isinstance(message, ModelMessage):
            if not (message.calls or message.text.strip()):
                continue
            if isinstance(last, ModelMessage):
                turns[-1] = replace(message, text=f"{last.text}\n{message.text}".strip())
                continue
            if last is None:
                turns.append(OPENING)
        turns.append(message)
