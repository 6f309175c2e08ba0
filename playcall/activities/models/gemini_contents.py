"""Puts a prompt in Gemini's terms, and in an order that Gemini accepts."""

from collections.abc import Iterable

from google.genai import types

from playcall.activities.models.attempt import MADE_UP_ID, THINKING_TOKENS, UNSIGNED, arguments_of
from playcall.playbooks.messages import Message, ModelMessage, Prompt, ResultMessage, UserMessage

OPENING = "(The conversation begins.)"
GO_ON = "(Continue.)"


def config_for(prompt: Prompt) -> types.GenerateContentConfig:
    # The older `parameters` field refuses $ref, additionalProperties and enums of numbers.
    functions = [
        types.FunctionDeclaration(name=f.name, description=f.description, parameters_json_schema=f.parameters)
        for f in prompt.functions
    ]
    return types.GenerateContentConfig(
        system_instruction=prompt.system or None,
        tools=[types.Tool(function_declarations=functions)] if functions else None,
        temperature=prompt.temperature,
        max_output_tokens=prompt.max_output_tokens + THINKING_TOKENS,
        automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
    )


def contents_for(messages: Iterable[Message]) -> list[types.Content]:
    """A user's turn comes first and last, no two model turns meet, and results have a turn to themselves."""
    turns: list[tuple[type[Message], list[types.Part]]] = []
    issued: set[str] = set()
    for message in messages:
        if isinstance(message, ModelMessage):
            issued = _issued_ids(message)
            parts = _model_parts(message, issued)
        elif isinstance(message, ResultMessage):
            result = types.FunctionResponse(
                id=message.call_id if message.call_id in issued else None,
                name=message.name,
                response={"error" if message.error else "output": message.output},
            )
            parts = [types.Part(function_response=result)]
        else:
            parts = [types.Part(text=message.text)] if message.text else []
        if turns and turns[-1][0] is type(message):
            turns[-1][1].extend(parts)
        elif parts:
            turns.append((type(message), parts))
    if not turns or turns[0][0] is ModelMessage:
        turns.insert(0, (UserMessage, [types.Part(text=OPENING)]))
    if turns[-1][0] is ModelMessage:
        turns.append((UserMessage, [types.Part(text=GO_ON)]))
    return [types.Content(role="model" if kind is ModelMessage else "user", parts=p) for kind, p in turns]


def _issued_ids(message: ModelMessage) -> set[str]:
    """Gemini wants its own ids back. A service that gives none may refuse the field, and pairs by order."""
    if not any(call.signature for call in message.calls):
        return set()
    return {call.id for call in message.calls if not call.id.startswith(MADE_UP_ID)}


def _model_parts(message: ModelMessage, issued: set[str]) -> list[types.Part]:
    parts = [types.Part(text=message.text, thought_signature=message.signature)] if message.text else []
    for position, call in enumerate(message.calls):
        function_call = types.FunctionCall(
            id=call.id if call.id in issued else None, name=call.name, args=arguments_of(call)
        )
        # Of parallel calls, only the first is signed.
        signature = call.signature or (None if position else UNSIGNED.encode())
        parts.append(types.Part(function_call=function_call, thought_signature=signature))
    return parts
