"""What the engine needs from a language model."""

from collections.abc import Callable
from typing import Protocol

from playcall.playbooks.errors import PlaycallError
from playcall.playbooks.messages import Answer, Prompt


class ModelError(PlaycallError):
    """Trying again will not help: a bad key, an unknown model, a blocked prompt. Never holds a secret."""


class ModelUnavailable(ModelError):
    """A timeout, a dropped connection, a rate limit or a server error. Worth another attempt."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Blocked(ModelError):
    """The provider's content filter stopped the prompt or the answer."""


class PromptTooLong(ModelError):
    """The model's context window is smaller than the prompt."""


class Model(Protocol):
    @property
    def name(self) -> str:
        """As given to `--model`, such as `openai:gpt-4o`."""

    @property
    def context_tokens(self) -> int | None:
        """The size of the context window, where it is known."""

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        """Make one attempt, passing text to `on_text` as it comes. Cancelling closes the connection."""

    async def aclose(self) -> None: ...
