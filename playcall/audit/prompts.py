"""The exact prompt of a recorded model call."""

from dataclasses import dataclass
from typing import Any

import msgspec

from playcall.audit.record import releases_of
from playcall.core.errors import Erased, NotFound
from playcall.core.journal import EventKind
from playcall.engine.companion.records import CompanionKind, JobStep
from playcall.engine.events import Dropped, ModelCalled, body_of
from playcall.engine.prompting import digest
from playcall.engine.records.effects import ModelCall
from playcall.store import blobs, vault
from playcall.store.journal import journal
from playcall.store.store import Transaction


@dataclass(frozen=True)
class SeenPrompt:
    """What the model was given, masked. A part is None unless it was found with the recorded hash."""

    conversation: str
    sequence: int
    model: str
    functions: Any
    instructions: Any
    examples: Any
    messages: Any


def model_call_in(entry: journal.JournalEntry) -> ModelCall | None:
    match entry.read(JobStep) if entry.kind == CompanionKind.STEP and entry.body else body_of(entry):
        case ModelCalled(call=call) | Dropped(late=call) | JobStep(model=call):
            return call
    return None


def prompt_of(tx: Transaction, conversation: str, sequence: int) -> SeenPrompt:
    found = journal.entries(tx, conversation, after=sequence - 1, limit=1) if 0 < sequence < 2**31 else []
    if found and found[0].body is None:
        raise Erased(conversation)
    if not (found and (call := model_call_in(found[0]))):
        raise NotFound(f"Entry {sequence} of conversation {conversation} is not a model call.")
    names, masker = call.prompt.blocks, vault.masker(tx, conversation)

    def part(name: str) -> Any:
        shared = blobs.get(tx, blobs.SHARED, name)
        block = shared or blobs.get(tx, conversation, name)
        if block is None and name == names[-1] and found[0].kind == EventKind.MODEL:
            block = _derived(tx, conversation, sequence, name)
        if block is None or digest(block) != name:
            return None
        value = msgspec.json.decode(block)
        # A token in what the author wrote would only give away the value that it stands for.
        return value if shared or name == names[0] else masker.body(value)

    return SeenPrompt(conversation, sequence, call.model, *map(part, names))


def _derived(tx: Transaction, conversation: str, sequence: int, name: str) -> bytes | None:
    """The journal stores each message once, not once for each call, so a replay assembles them."""
    from playcall.audit.replay.exact import prompt_at
    from playcall.audit.replay.recording import recording_of

    entries = journal.entries(tx, conversation)
    messages = prompt_at(recording_of(entries, releases_of(tx, entries)), sequence).messages
    endings = (msgspec.json.encode(messages[start:]) for start in range(len(messages) + 1))
    return next((ending for ending in endings if digest(ending) == name), None)
