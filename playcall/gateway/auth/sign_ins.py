"""Browsers' sign-ins. A cookie holds a random value that stands for the credential given at sign-in.

The store keeps the value's hash, and the credential encrypted under the value. So a copy of the database
yields no credential, gateways share no secret, and signing out ends the sign-in on all of them.
"""

import time
from contextlib import suppress

from playcall.core.errors import Forbidden, Unauthenticated
from playcall.gateway.auth.authentication import Authenticator
from playcall.gateway.auth.bearers import digest_of, new_credential, seal, unseal
from playcall.gateway.auth.permissions import Role
from playcall.store.access import credentials
from playcall.store.store import Store

LIFE_SECONDS = 12 * 3600
_PREFIX = "pcs_"


class SignIns:
    def __init__(self, store: Store, authenticate: Authenticator) -> None:
        self._store, self._authenticate = store, authenticate

    async def open(self, credential: str) -> str:
        """Give the cookie's value."""
        principal = await self._authenticate(credential)
        if Role.CUSTOMER in principal.roles:
            raise Forbidden("A customer's token cannot sign in to the console.")
        value, now = new_credential(_PREFIX), time.time()
        expires_at = min(now + LIFE_SECONDS, principal.expires_at or now + LIFE_SECONDS)
        await self._store.write(credentials.add_token, digest_of(value), expires_at, seal(value, credential))
        return value

    async def credential(self, value: str) -> str | None:
        """None once the sign-in or its credential has ended."""
        if not value.startswith(_PREFIX):
            return None
        if (sealed := await self._store.read(credentials.find_token, digest_of(value))) is None:
            return None
        with suppress(Unauthenticated):
            await self._authenticate(credential := unseal(value, sealed, str))
            return credential
        return None

    async def close(self, value: str) -> None:
        if value.startswith(_PREFIX):
            await self._store.write(credentials.remove_token, digest_of(value))
