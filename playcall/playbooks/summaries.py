"""Keeps a prompt within its token budget by summarising the older part of a conversation."""

from collections.abc import Sequence

import msgspec

from playcall.core.model_messages import ModelMessage, Prompt, PromptMessage, ResultMessage, UserMessage
from playcall.core.tokens import estimate_tokens
from playcall.playbooks.prompt_notes import clip

_SUMMARISE = (
    "Summarise this part of a customer-support conversation for the agent who carries it on. Keep every id, "
    "amount, date and decision, what the customer wants, what has been done and what is still open."
)
_BYTES_PER_TOKEN = 3


def cut_point(transcript: Sequence[PromptMessage], keep: int) -> int:
    """How many messages to drop so that about `keep` tokens stay. A call is never separated from its results.

    The latest message, with its results, always stays.
    """
    cut, total = len(transcript), 0
    for position in reversed(range(len(transcript))):
        total += estimate_tokens(transcript[position])
        if total > keep and cut < len(transcript):
            break
        if not isinstance(transcript[position], ResultMessage):
            cut = position
    return cut


def summary_prompt(earlier: str, messages: Sequence[PromptMessage], budget: int) -> Prompt:
    """Asks for a summary of at most an eighth of the budget, in a prompt that itself fits."""
    lines = [f"Summary of what came before: {earlier}"] * bool(earlier) + list(map(_line, messages))
    room = budget * _BYTES_PER_TOKEN * 3 // 4
    limit = max(len(line.encode()) for line in lines)
    while limit > 16 and sum(min(len(line.encode()), limit) for line in lines) > room:
        limit = limit * 3 // 4
    text = "\n".join(clip(line, limit) for line in lines)
    return Prompt(
        system=_SUMMARISE, messages=(UserMessage(text=text),), max_output_tokens=summary_tokens(budget)
    )


def summary_tokens(budget: int) -> int:
    return min(budget // 8, 2048)


def _line(message: PromptMessage) -> str:
    if isinstance(message, UserMessage):
        return message.text if message.note else f"Customer: {message.text}"
    if isinstance(message, ModelMessage):
        calls = (
            f"[calls {call.name} {msgspec.json.encode(call.arguments).decode()}]" for call in message.calls
        )
        return " ".join(["Agent:", message.text, *calls])
    return f"Result of {message.name}: {msgspec.json.encode(message.output).decode()}"
