"""The messages of a conversation, as its customer sees them. `model_messages.py` has what a model sees."""

from typing import Any, Literal

from playcall.core.records import Record

Sender = Literal["customer", "bot", "person", "system"]


class File(Record, frozen=True, kw_only=True, tag="file"):
    """A link to a file. Its bytes never enter a workflow's history."""

    url: str
    name: str = ""
    media_type: str = ""


class Buttons(Record, frozen=True, kw_only=True, tag="buttons"):
    """Answers to choose from. A client sends the chosen one back as the customer's text."""

    choices: tuple[str, ...]


Part = File | Buttons


class Message(Record, frozen=True, kw_only=True):
    text: str = ""
    payload: Any = None
    """Rich content in a form that the author and the client have agreed on."""
    by: Sender = "bot"
    parts: tuple[Part, ...] = ()
    """What goes with the text, in forms that every channel knows."""


def as_plain_text(message: Message) -> str:
    """The text with its parts written out, for a client that can show nothing else."""
    lines = [message.text] if message.text else []
    for part in message.parts:
        if isinstance(part, File):
            lines.append(f"{part.name}: {part.url}" if part.name else part.url)
        else:
            lines += (f"- {choice}" for choice in part.choices)
    return "\n".join(lines)
