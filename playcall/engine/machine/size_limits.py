"""Keeps what travels between workflows under Temporal's limit of 2 MiB a payload.

Each item has its own limit, but those add up to more. So the three parts of a payload have one each, in
bytes of JSON before compression. They leave over 300 kB for what one step adds.
"""

import msgspec
from msgspec.structs import replace

from playcall.core.journal import UnstoredEvents
from playcall.engine.records.state import ConversationState

MAX_STATE_BYTES = 1_200_000
MAX_INBOX_BYTES = 300_000
MAX_UNSTORED_BYTES = 250_000

OUTGROWN = f"The conversation's state has grown past {MAX_STATE_BYTES:,} bytes."


def size(value: object) -> int:
    return len(msgspec.json.encode(value))


def outgrown(state: ConversationState, beside: object) -> bool:
    """The inbox and the journal do not count, since they depend on timing, which a replay does not know."""
    return size((replace(state, inbox=(), journal=UnstoredEvents()), beside)) > MAX_STATE_BYTES
