"""Translates between Playcall's messages and pydantic-ai's."""

import base64
from typing import Any

from msgspec.structs import replace
from pydantic_ai import messages as theirs
from pydantic_core import to_jsonable_python

from playcall.core.model_messages import Call, ModelMessage, Prompt, ProviderPart, ResultMessage
from playcall.models.attempt import Attempt, arguments_of, parsed_arguments

_SIGNATURE = "thought_signature"
"""Where the library keeps Gemini's signature. Ours is on the call or the message, whichever API brought it."""


def messages_for(prompt: Prompt, system: str) -> list[theirs.ModelMessage]:
    """`system` is the library's name for the provider. The prompt's messages already take turns."""
    messages: list[theirs.ModelMessage] = []
    for position, message in enumerate(prompt.messages):
        if isinstance(message, ModelMessage):
            messages.append(theirs.ModelResponse(_response_parts(message, system), provider_name=system))
            continue
        part: theirs.ModelRequestPart
        if isinstance(message, ResultMessage):
            outcome: Any = "failed" if message.error else "success"
            # Some providers refuse a result with no content.
            output = "null" if message.output is None else message.output
            part = theirs.ToolReturnPart(message.name, output, message.call_id, outcome=outcome)
        elif position and position == prompt.shared:  # The next conversation can reuse the examples.
            part = theirs.UserPromptPart([theirs.CachePoint(), message.text])
        else:
            part = theirs.UserPromptPart(message.text)
        before = messages.pop().parts if messages and isinstance(messages[-1], theirs.ModelRequest) else ()
        messages.append(theirs.ModelRequest([*before, part]))
    return messages


def _response_parts(message: ModelMessage, system: str) -> list[theirs.ModelResponsePart]:
    def attached(part: ProviderPart, signature: bytes | None = None) -> dict[str, Any]:
        details = part.details
        if signature and system.startswith("google"):
            details = (details or {}) | {_SIGNATURE: base64.b64encode(signature).decode()}
        return {"id": part.id, "provider_details": details, "provider_name": system}

    # The engine may have dropped the text, and a message from an example has no parts at all.
    layout, calls, text = list(message.parts), list(message.calls), message.text.strip() and message.text
    if not any(part.kind == "text" for part in layout):
        first_call = next((at for at, part in enumerate(layout) if part.kind == "call"), len(layout))
        layout.insert(first_call, ProviderPart(kind="text"))
    layout += [ProviderPart(kind="call")] * (len(calls) - sum(part.kind == "call" for part in layout))
    parts: list[theirs.ModelResponsePart] = []
    for part in layout:
        if part.kind == "reasoning":
            parts.append(theirs.ThinkingPart(part.text, signature=part.signature, **attached(part)))
        elif part.kind == "text" and text:
            parts.append(theirs.TextPart(text, **attached(part, message.signature)))
            text = ""
        elif part.kind == "call" and calls:
            call = calls.pop(0)
            parts.append(
                theirs.ToolCallPart(call.name, arguments_of(call), call.id, **attached(part, call.signature))
            )
    return parts


def take_parts(response: theirs.ModelResponse, attempt: Attempt) -> None:
    """Copies the calls to the attempt, with what the provider wants back. The text was already streamed."""
    parts = []
    for part in response.parts:
        if not isinstance(part, theirs.ThinkingPart | theirs.TextPart | theirs.ToolCallPart):
            continue
        details = to_jsonable_python(part.provider_details or {})
        signature = base64.b64decode(details.pop(_SIGNATURE, "")) or None
        kept = ProviderPart(kind="text", id=part.id, details=details or None)
        if isinstance(part, theirs.ThinkingPart):
            attempt.reasoned = True
            parts.append(replace(kept, kind="reasoning", text=part.content, signature=part.signature))
        elif isinstance(part, theirs.TextPart):
            attempt.signature = signature or attempt.signature
            parts.append(kept)
        else:
            arguments = parsed_arguments(part.args) if isinstance(part.args, str) else dict(part.args or {})
            attempt.calls.append(
                Call(id=part.tool_call_id, name=part.tool_name, arguments=arguments, signature=signature)
            )
            parts.append(replace(kept, kind="call"))
    if any(part.kind == "reasoning" or part.id or part.details for part in parts):
        attempt.parts = parts
