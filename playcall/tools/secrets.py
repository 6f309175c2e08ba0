"""The secrets that one call uses, remembered so that they can be masked in its result."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from playcall.playbooks.definitions.auth import FromConversation
from playcall.playbooks.definitions.base import FromEnvironment
from playcall.tools.protocol import CallContext, ToolError

MASK = "[secret]"
# Some APIs take a dummy password such as `X`, and masking that would ruin every answer.
_SHORTEST = 4


def setting(value: str | FromEnvironment, environ: Mapping[str, str]) -> str:
    if isinstance(value, str):
        return value
    if not (found := environ.get(value.env, "").strip()):
        raise ToolError(f"The call was not made: the worker's environment variable {value.env} is not set.")
    return found


class Secrets:
    def __init__(self, environ: Mapping[str, str], context: CallContext) -> None:
        self.environ = environ
        self._context = context
        self._spellings: list[str] = []

    async def resolve(self, value: str | FromEnvironment | FromConversation) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, FromEnvironment):
            return self.remember(setting(value, self.environ))
        if not (found := await self.of_customer(value.secret)):
            raise ToolError(f"The call was not made: this conversation has no credential {value.secret}.")
        return found

    async def of_customer(self, name: str) -> str | None:
        found = await self._context.secret(name)
        return found and self.remember(found)

    def remember(self, secret: str) -> str:
        for text in (secret, secret.removeprefix("Bearer ")):
            if len(text) >= _SHORTEST:
                self._spellings += {text, quote(text, safe=""), quote_plus(text)}
        self._spellings.sort(key=len, reverse=True)
        return secret

    def scrub(self, value: Any) -> Any:
        """JSON with every secret masked."""
        if not self._spellings:
            return value
        if isinstance(value, dict):
            return {self.scrub(key): self.scrub(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.scrub(item) for item in value]
        if isinstance(value, str):
            for spelling in self._spellings:
                value = value.replace(spelling, MASK)
        return value
