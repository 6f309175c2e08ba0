"""The outbound gate. Whatever the bot says passes through it, in a reply or as streamed text.

The words may come from the model, a flow, a handler, a confirmation question, a search result or the engine.
A person's messages do not pass through it.
"""

import re

from msgspec.structs import replace

from playcall.core.messages import Message
from playcall.core.session import Session
from playcall.engine.versions import Version

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def checked(message: Message, session: Session) -> Message:
    """The message as the customer may see it."""
    text = checked_text(message.text, session)
    return message if text == message.text else replace(message, text=text)


def checked_text(text: str, session: Session) -> str:
    """A model can copy an escape sequence from a tool's result, which a terminal or an SMS gateway would act on."""
    return _CONTROL_CHARACTERS.sub("", text) if session.version >= Version.OUTBOUND_GATE else text
