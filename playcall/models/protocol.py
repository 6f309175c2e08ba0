"""What the engine needs from a language model."""

from collections.abc import Callable
from typing import Protocol

from playcall.core.errors import PlaycallError
from playcall.core.model_messages import Answer, Prompt


class ModelError(PlaycallError):
    """Trying again will not help, unless a subclass says so. Never holds a secret."""


class ModelUnavailable(ModelError):
    """A timeout, a dropped connection, a rate limit or a server error. Worth another attempt."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class BadCredentials(ModelError):
    """The provider does not know the key. A good key that lacks a permission is a plain `ModelError`."""


class UnknownModel(ModelError):
    """The provider has no usable model of this name."""


class NotFound(ModelError):
    """The server answered 404, which may be about the model or about the URL."""


class Rejected(ModelError):
    """The provider refused the request as invalid. `detail` is its explanation."""

    def __init__(self, message: str, detail: str) -> None:
        super().__init__(message)
        self.detail = detail


class Blocked(ModelError):
    """The provider's content filter stopped the prompt or the answer."""


class PromptTooLong(ModelError):
    """The model's context window is smaller than the prompt."""


class Model(Protocol):
    @property
    def name(self) -> str:
        """As given to `--model`, such as `ollama:qwen3`."""

    @property
    def context_tokens(self) -> int | None:
        """The size of the context window, where it is known. A call may find out that it is smaller."""

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None]) -> Answer:
        """Make one attempt, passing text to `on_text` as it comes. Cancelling closes the connection.

        The answer's text is what counts. It differs from what `on_text` got if that proved to be reasoning.
        """

    async def aclose(self) -> None: ...
