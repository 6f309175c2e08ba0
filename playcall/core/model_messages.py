"""What is said to and by a model, in no provider's terms.

These records travel in workflow histories and the journal, so they are a contract: add fields with
defaults, and never rename or remove one.
"""

from typing import Any, Literal

from playcall.core.records import Record

Thinking = Literal["none", "minimal", "low", "medium", "high"]
"""How long a model may reason before it answers. One that cannot do `none` does as little as it can."""


class Call(Record, frozen=True, kw_only=True):
    """A function call that the model asks for."""

    id: str
    """Unique within its message. Adapters make one up where the provider gives none."""
    name: str
    arguments: dict[str, Any] | str = {}
    """The raw text, where the model did not write a JSON object."""
    signature: bytes | None = None
    """Gemini's thought signature, to be sent back unchanged."""
    as_text: bool = False
    """The model wrote it into its reply instead of making it. Such a call is never run."""


class ProviderPart(Record, frozen=True, kw_only=True):
    """What a provider attached to one part of its answer, and wants back with the results of its calls."""

    kind: Literal["reasoning", "text", "call"]
    text: str = ""
    """Reasoning. It is kept as text so that the journal can mask it. No customer ever sees it."""
    id: str | None = None
    signature: str | None = None
    details: dict[str, Any] | None = None


class UserMessage(Record, frozen=True, kw_only=True, tag="user"):
    text: str
    note: bool = False
    """The engine wrote it (context, an event, a correction), not the customer."""


class ModelMessage(Record, frozen=True, kw_only=True, tag="model"):
    text: str = ""
    calls: tuple[Call, ...] = ()
    signature: bytes | None = None
    parts: tuple[ProviderPart, ...] = ()
    """In the answer's order. Only the model that `author` stands for is shown them."""
    author: str = ""


class ResultMessage(Record, frozen=True, kw_only=True, tag="result"):
    """Answers one call. Results follow their model message directly, one for each call, in its order."""

    call_id: str
    name: str
    output: Any = None
    error: bool = False


PromptMessage = UserMessage | ModelMessage | ResultMessage


class Function(Record, frozen=True, kw_only=True):
    name: str
    description: str
    parameters: dict[str, Any]
    """JSON Schema."""


class Prompt(Record, frozen=True, kw_only=True):
    system: str
    functions: tuple[Function, ...] = ()
    messages: tuple[PromptMessage, ...]
    """Examples, then the conversation. Any kind of message may follow any other."""
    temperature: float | None = None
    max_output_tokens: int = 2048
    thinking: Thinking | None = "none"
    """None leaves it to the provider."""
    shared: int = 0
    """How many of the first messages are examples, which other conversations' prompts also begin with."""


class Usage(Record, frozen=True, kw_only=True):
    input: int = 0
    output: int = 0
    cached: int = 0
    """The part of `input` that was read from the provider's cache."""
    cache_written: int = 0
    """The part of `input` that was written to it, where that has a price of its own."""
    estimated: bool = False
    """The provider reported no counts."""
    cost: float | None = None
    """In US dollars. None if the model has no known price."""


class Answer(Record, frozen=True, kw_only=True):
    message: ModelMessage
    usage: Usage = Usage()
    truncated: bool = False
    """The model ran into `max_output_tokens`."""
    model: str = ""
    """The fallback model's name, if that is what answered."""
