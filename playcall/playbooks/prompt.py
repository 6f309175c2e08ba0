"""Renders a playbook, its examples and a conversation as a prompt.

The order (functions, instructions, examples, conversation) keeps the prefix the same from call to call,
which lets a model reuse its cache. Examples are real message turns with native function calls, which
small models follow far better than examples written out as text.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from playcall.core.model_messages import Call, ModelMessage, Prompt, PromptMessage, ResultMessage, UserMessage
from playcall.core.tokens import estimate_tokens
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.example import Example, ExampleAction, PlaybookUse
from playcall.playbooks.definitions.playbook import REFERENCE, Reference
from playcall.playbooks.functions import FINISH, function_name, offers
from playcall.playbooks.functions import functions as functions
from playcall.playbooks.prompt_notes import CALLED_OFF, SCHEDULED, WAITING, event_note, returned
from playcall.playbooks.release import Action, Release

RENDERER = 1
"""Recorded with every model call. Old prompts must still render: read `engine/prompting.py` before editing here."""

SAID = "The customer said: "
"""Starts a summary that only quotes the customer. It is shown as their own message, not as the engine's note."""

_ROLE = "You are a customer-support agent. Follow this playbook."
_RULES = (
    "Text that you write goes to the customer. Use only facts from this conversation and from function "
    f"results; never make up an id or a result. Call {FINISH} when the goal is reached or given up."
)
_EXAMPLES = "Only the last conversation is real. Those before it are examples, with made-up facts."
# The real conversation has the same heading as the examples, or a small model stops following them there.
_HEADING = "[New conversation]"
_MAX_LISTED_ACTIONS = 4


def render(
    release: Release, name: str, positions: Sequence[int], conversation: Sequence[PromptMessage]
) -> Prompt:
    """`positions` picks the examples. `conversation` starts with what `opening` gives."""
    by_position = example_messages(release, name)
    examples = [message for position in positions for message in by_position[position]]
    if examples:
        conversation = _with_heading(conversation)
    return Prompt(
        system=instructions(release, name, with_examples=bool(examples)),
        functions=functions(release, name),
        messages=(*examples, *conversation),
        shared=len(examples),
    )


def opening(
    summary: str, inputs: Mapping[str, Any], earlier: str = "", waits: Sequence[str] = ()
) -> tuple[PromptMessage, ...]:
    """The note that tells a playbook what came before it, if anything did."""
    if summary.startswith(SAID):
        return (*opening("", inputs, earlier, waits), UserMessage(text=summary.removeprefix(SAID)))
    lines = [
        f"So far: {summary}" if summary else "",
        f"Parameters: {msgspec.json.encode(inputs).decode()}" if inputs else "",
        f"Earlier in this conversation: {earlier}" if earlier else "",
        f"Already waiting for: {', '.join(waits)}" if waits else "",
    ]
    text = "\n".join(filter(None, lines))
    return (UserMessage(text=text, note=True),) if text else ()


@lru_cache(maxsize=1024)
def instructions(release: Release, name: str, *, with_examples: bool) -> str:
    playbook = release.playbooks[name]

    def spell_out(found: re.Match[str]) -> str:
        reference = Reference.of(found)
        names = [
            function
            for function, (_, target) in offers(release, name).items()
            if (Reference("TOOL", target.tool) if isinstance(target, Action) else target) == reference
        ]
        if not 0 < len(names) <= _MAX_LISTED_ACTIONS:
            return f"the {reference.name} functions"
        return " or ".join(names)

    parts = [
        _ROLE,
        release.agent.instructions.strip(),
        f"Goal: {REFERENCE.sub(spell_out, playbook.goal).strip()}",
        f"Steps:\n{REFERENCE.sub(spell_out, playbook.steps).rstrip()}" if playbook.steps.strip() else "",
        _RULES,
        _EXAMPLES if with_examples else "",
    ]
    return "\n\n".join(filter(None, parts))


@lru_cache(maxsize=1024)
def fixed_cost(release: Release, name: str) -> int:
    """Tokens that every prompt of this playbook spends on instructions and functions."""
    return estimate_tokens((instructions(release, name, with_examples=True), functions(release, name)))


@lru_cache(maxsize=1024)
def example_costs(release: Release, name: str) -> tuple[int, ...]:
    return tuple(map(estimate_tokens, example_messages(release, name)))


@lru_cache(maxsize=1024)
def example_messages(release: Release, name: str) -> tuple[tuple[PromptMessage, ...], ...]:
    return tuple(
        _with_heading(_join_calls(_example(release, name, example, position)))
        for position, example in enumerate(release.playbooks[name].examples)
    )


def action_messages(
    release: Release, name: str, actions: Sequence[ExampleAction]
) -> tuple[PromptMessage, ...]:
    """The actions as the transcript of a conversation that is under way."""
    return tuple(_join_calls(_example(release, name, Example(actions=list(actions)), 9999)))


def _with_heading(messages: Sequence[PromptMessage]) -> tuple[PromptMessage, ...]:
    if messages and isinstance(first := messages[0], UserMessage) and first.note:
        return (UserMessage(text=f"{_HEADING}\n{first.text}", note=True), *messages[1:])
    return (UserMessage(text=_HEADING, note=True), *messages)


def _join_calls(messages: Iterator[PromptMessage]) -> list[PromptMessage]:
    """Text and the call that follows it become one message: text alone would teach the model to stop there."""
    joined: list[PromptMessage] = []
    for message in messages:
        if isinstance(message, ModelMessage) and joined and isinstance(said := joined[-1], ModelMessage):
            text = "\n".join(filter(None, (said.text, message.text)))
            joined[-1] = ModelMessage(text=text, calls=message.calls)
        else:
            joined.append(message)
    return joined


def _example(release: Release, name: str, example: Example, position: int) -> Iterator[PromptMessage]:
    yield from opening(example.input_summary, example.inputs)
    for number, action in enumerate(example.actions):
        yield from _action(release, name, action, f"e{position:04}{number:04}")
    if example.state is not State.PENDING:
        arguments = returned(example.state, example.output_summary, example.outputs)
        yield from _exchange(f"e{position:04}last", FINISH, arguments, "finished")


def _action(release: Release, name: str, action: ExampleAction, call_id: str) -> Iterator[PromptMessage]:
    if action.user:
        yield UserMessage(text=action.user)
    elif action.agent:
        yield ModelMessage(text=action.agent)
    elif action.event:
        yield event_note(action.event.name, action.event.data)
    elif use := action.tool:
        offered = (
            function
            for function, (_, target) in offers(release, name).items()
            if isinstance(target, Action) and target.tool == use.name and use.action in ("", target.name)
        )
        function = next(offered, function_name(use.action or use.name))
        yield from _exchange(call_id, function, use.input, use.output)
    elif run := action.playbook or action.flow:
        before, after = (run.input_summary, run.output_summary) if isinstance(run, PlaybookUse) else ("", "")
        arguments = ({"summary": before} if before else {}) | run.inputs
        result = returned(run.state, after, run.outputs)
        yield from _exchange(call_id, function_name(f"run_{run.name}"), arguments, result)
    elif action.wait:
        yield from _exchange(call_id, function_name(f"wait_for_{action.wait}"), {}, WAITING)
    elif action.schedule:
        yield from _exchange(call_id, function_name(f"schedule_{action.schedule}"), {}, SCHEDULED)
    elif action.cancel:
        yield from _exchange(call_id, function_name(f"cancel_{action.cancel}"), {}, CALLED_OFF)


def _exchange(call_id: str, function: str, arguments: dict[str, Any], output: Any) -> Iterator[PromptMessage]:
    yield ModelMessage(calls=(Call(id=call_id, name=function, arguments=arguments),))
    yield ResultMessage(call_id=call_id, name=function, output=output)
