"""From the model's answers to a suggestion. Whatever a weak model leaves out, the engine fills in."""

from difflib import SequenceMatcher
from typing import Any

from msgspec.structs import replace

from playcall.core.model_messages import ModelMessage
from playcall.engine.companion.citations import without_markers
from playcall.engine.companion.entries import Entries
from playcall.engine.companion.prompts import CHOOSE, NONE, SUGGEST
from playcall.engine.companion.records import ChosenEntry, Suggestion
from playcall.engine.companion.situation import Situation

SAME = 0.8
"""Two texts that are this alike say the same."""


def arguments_of(message: ModelMessage, function: str) -> dict[str, Any] | None:
    found = (call.arguments for call in message.calls if call.name == function)
    return next((arguments for arguments in found if isinstance(arguments, dict)), None)


def chosen(
    message: ModelMessage, entries: Entries, likeliest: ChosenEntry | None
) -> tuple[ChosenEntry | None, str]:
    """The entry and the reason. Without a usable choice, it is the likeliest."""
    arguments = arguments_of(message, CHOOSE) or {}
    name, reason = _text(arguments, "procedure"), _text(arguments, "reason")
    if entry := next((entry for entry in entries if entry.name == name), None):
        return entry, reason
    always = next((entry for entry in entries if not entry.condition), None)
    return (always, "" if always else reason) if name == NONE else (likeliest or always, "")


def completed(draft: Suggestion, message: ModelMessage) -> Suggestion:
    """The steps are the author's words. The model may move on in them, but never back to one that is done."""
    arguments = arguments_of(message, SUGGEST) or {}
    reply = without_markers(_text(arguments, "reply") or ("" if message.calls else message.text))
    if (entry := draft.entry) is None:
        return replace(draft, actions=tuple(filter(None, [_text(arguments, "action")])), reply=reply)
    step = arguments.get("step")
    step = max(draft.step, step) if isinstance(step, int) and step <= len(entry.steps) + 1 else draft.step
    reply = reply if entry.suggest_reply else ""
    return replace(draft, step=step, actions=entry.steps[step - 1 :], reply=reply)


def if_new(suggestion: Suggestion, situation: Situation) -> Suggestion | None:
    """The suggestion without a reply that has been said already, or None if nothing in it is new."""
    said = [message.text for message in situation.transcript[-20:]]
    if any(_alike(suggestion.reply, text) for text in said):
        suggestion = replace(suggestion, reply="")
    if suggestion.error or any(use.state == "proposed" for use in suggestion.calls):
        return suggestion
    repeats = (
        (suggestion.entry, suggestion.step) == (given.entry, given.step)
        and _alike("\n".join(suggestion.actions), "\n".join(given.actions))
        and (not suggestion.reply or _alike(suggestion.reply, given.reply))
        for given in situation.suggestions
    )
    return suggestion if (suggestion.actions or suggestion.reply) and not any(repeats) else None


def _alike(one: str, other: str) -> bool:
    """Texts with different numbers are never alike, since an amount or an id may be all that matters."""
    if one == other:  # An entry's steps often are, and would take the matcher 10 ms.
        return True
    digits = ["".join(filter(str.isdigit, text)) for text in (one, other)]
    matcher = SequenceMatcher(None, one[:1000].casefold(), other[:1000].casefold(), autojunk=False)
    return digits[0] == digits[1] and matcher.quick_ratio() >= SAME and matcher.ratio() >= SAME


def _text(arguments: dict[str, Any], name: str) -> str:
    return value.strip() if isinstance(value := arguments.get(name), str) else ""
