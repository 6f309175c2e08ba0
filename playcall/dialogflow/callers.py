"""Authenticates a caller, in the same way for gRPC and REST."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from playcall.gateway.auth.authentication import Authenticator, bearer
from playcall.gateway.client import Playcall


@dataclass(frozen=True)
class Callers:
    playcall: Playcall
    authenticate: Authenticator | None
    """With None, every caller is `playcall`'s own principal, which is safe only on loopback."""

    @asynccontextmanager
    async def admit(self, authorization: str, *, endless: bool = False) -> AsyncIterator[Playcall]:
        """An `endless` call is cut off when its credential expires or is revoked. Others run to their end."""
        if self.authenticate is None:
            yield self.playcall
            return
        async with self.authenticate.while_valid(bearer(authorization), streaming=lambda: endless) as caller:
            yield self.playcall.acting_as(caller)
