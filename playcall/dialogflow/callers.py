"""Lets a caller in, in the same way on both transports."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from playcall.gateway.auth.authentication import Authenticator, bearer
from playcall.gateway.client import Playcall


@dataclass(frozen=True)
class Callers:
    playcall: Playcall
    authenticate: Authenticator | None
    """With None, every caller is `playcall`'s own principal, which suits loopback alone."""

    @asynccontextmanager
    async def admit(self, authorization: str, *, endless: bool = False) -> AsyncIterator[Playcall]:
        """An `endless` call is cut off when its credential lapses. Any other, once let in, runs to its end."""
        if self.authenticate is None:
            yield self.playcall
            return
        async with self.authenticate.while_valid(bearer(authorization), streaming=lambda: endless) as caller:
            yield self.playcall.acting_as(caller)
