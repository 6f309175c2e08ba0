"""Turns a bearer credential into a `Principal`, for every front end."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from playcall.core.errors import Unauthenticated, Unavailable
from playcall.core.lru_cache import LruCache
from playcall.gateway.auth.bearers import KEY_PREFIX, TOKEN_PREFIX, digest_of, unseal
from playcall.gateway.auth.permissions import Principal, Role
from playcall.store.access import credentials
from playcall.store.store import Store

if TYPE_CHECKING:
    from playcall.gateway.auth.oidc import Provider

FRESH_SECONDS = 1
"""How old a gateway's list of revoked keys may be."""
WATCH_SECONDS = 0.5
MAX_CREDENTIAL = 16_000
PRINCIPAL = "playcall.principal"
"""Where the scope of a web request holds its caller, or None for nobody."""
_CACHED = 20_000


def bearer(authorization: str) -> str:
    """The credential in an Authorization header."""
    scheme, _, credential = authorization.strip().partition(" ")
    if scheme.lower() != "bearer" or not credential:
        raise Unauthenticated("Send a credential, as `Authorization: Bearer CREDENTIAL`.")
    return credential.strip()


class Authenticator:
    """Knows API keys, customers' tokens and, given a provider, its JWTs.

    What a key or token grants never changes, so each is read from the store once. Only the list of revoked
    keys is read again, for all callers together.
    """

    def __init__(self, store: Store, provider: "Provider | None" = None) -> None:
        self._store, self._provider = store, provider
        self._known: LruCache[str, Principal] = LruCache(_CACHED)
        self._revoked: frozenset[str] = frozenset()
        self._read_at = -math.inf
        self._reading = asyncio.Lock()
        self._stopping = False

    async def __call__(self, credential: str) -> Principal:
        if len(credential) > MAX_CREDENTIAL or not credential.isascii():
            raise Unauthenticated("The credential is malformed.")
        if credential.startswith((KEY_PREFIX, TOKEN_PREFIX)):
            principal = await self._issued(credential)
        elif self._provider:
            principal = await self._provider.verify(credential)
        else:
            raise Unauthenticated(
                "The credential is neither an API key nor a customer's token, and no OIDC provider is set."
            )
        await self._check(principal)
        return principal

    @asynccontextmanager
    async def while_valid(
        self, credential: str, *, streaming: Callable[[], bool] = lambda: True
    ) -> AsyncIterator[Principal]:
        """Cancel the block, and raise the reason, if the credential expires or is revoked while it is `streaming`."""
        principal = await self(credential)
        reasons: list[Exception] = []

        async def watch() -> None:
            try:
                while True:
                    await asyncio.sleep(WATCH_SECONDS)
                    if streaming():
                        if self._stopping:
                            raise Unavailable("This gateway is stopping. Connect again.")
                        await self._check(principal)
            except Exception as reason:  # A store that cannot say who is revoked ends the stream too.
                reasons.append(reason)
                cutoff.reschedule(0)

        try:
            async with asyncio.timeout(None) as cutoff:
                watcher = asyncio.create_task(watch())
                try:
                    yield principal
                finally:
                    watcher.cancel()
        except TimeoutError:
            if not reasons:
                raise
            raise reasons[0] from None

    def end_streams(self) -> None:
        """Streams never end by themselves, and would hold up a shutdown that waits for requests."""
        self._stopping = True

    async def _issued(self, credential: str) -> Principal:
        digest = digest_of(credential)
        if (principal := self._known.get(digest)) is None:
            principal = self._known.put(digest, await self._look_up(credential, digest))
        return principal

    async def _look_up(self, credential: str, digest: str) -> Principal:
        if credential.startswith(TOKEN_PREFIX):
            if (sealed := await self._store.read(credentials.find_token, digest)) is None:
                raise Unauthenticated("The token is unknown, or has expired.")
            return unseal(credential, sealed, Principal)
        if (key := await self._store.read(credentials.find_key, digest)) is None:
            raise Unauthenticated("The API key is unknown.")
        return Principal(
            name=key.name,
            roles=frozenset(map(Role, key.roles)),
            queues=frozenset(key.queues),
            skills=frozenset(key.skills),
            key=key.id,
            expires_at=key.expires_at,
        )

    async def _check(self, principal: Principal) -> None:
        if principal.expires_at is not None and principal.expires_at <= time.time():
            raise Unauthenticated("The credential has expired.")
        if principal.key is None:
            return
        async with self._reading:
            if (now := time.monotonic()) - self._read_at > FRESH_SECONDS:
                self._revoked, self._read_at = await self._store.read(credentials.revoked_keys), now
        if principal.key in self._revoked:
            raise Unauthenticated("The credential has been revoked.")
