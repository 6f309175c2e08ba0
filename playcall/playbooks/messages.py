"""What is said to and by a model, in no provider's terms.

These records travel in workflow histories and the journal, so they are a contract: add fields with
defaults, and never rename or remove one.
"""

from typing import Any

import msgspec


class Record(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An immutable value that encodes to compact JSON. Change one with `msgspec.structs.replace`."""


class Call(Record, frozen=True, kw_only=True):
    """A function call that the model asks for."""

    id: str
    """Unique within its message. Adapters make one up where the provider gives none."""
    name: str
    arguments: dict[str, Any] | str = {}
    """The raw text, where the model did not write a JSON object."""
    signature: bytes | None = None
    """Opaque provider state, to be sent back unchanged."""


class UserMessage(Record, frozen=True, kw_only=True, tag="user"):
    text: str
    note: bool = False
    """The engine wrote it (context, an event, a correction), not the customer."""


class ModelMessage(Record, frozen=True, kw_only=True, tag="model"):
    text: str = ""
    calls: tuple[Call, ...] = ()
    signature: bytes | None = None


class ResultMessage(Record, frozen=True, kw_only=True, tag="result"):
    """Answers one call. Results follow their model message directly, one for each call, in its order."""

    call_id: str
    name: str
    output: Any = None
    error: bool = False


Message = UserMessage | ModelMessage | ResultMessage


class Function(Record, frozen=True, kw_only=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """JSON Schema."""


class Prompt(Record, frozen=True, kw_only=True):
    system: str
    functions: tuple[Function, ...] = ()
    messages: tuple[Message, ...]
    """Examples, then the conversation. Any kind of message may follow any other."""
    temperature: float | None = None
    max_output_tokens: int = 2048


class Usage(Record, frozen=True, kw_only=True):
    input: int = 0
    output: int = 0
    cached: int = 0


class Answer(Record, frozen=True, kw_only=True):
    message: ModelMessage
    usage: Usage = Usage()
    truncated: bool = False
    """The model ran into `max_output_tokens`."""
    model: str = ""
    """The fallback model's name, if that is what answered."""
