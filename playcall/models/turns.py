"""Puts a prompt's messages in an order that providers accept. The engine lets any kind follow any other."""

from collections.abc import Iterable

from msgspec.structs import replace

from playcall.core.model_messages import ModelMessage, Prompt, PromptMessage, ResultMessage, UserMessage

OPENING = UserMessage(text="(The conversation begins.)")
GO_ON = UserMessage(text="(Continue.)")
NO_REPLY = ModelMessage(text="(No reply.)")


def in_turns(prompt: Prompt, *, strict: bool) -> Prompt:
    """The user speaks first, the model not last, and neither of them twice in a row.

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
