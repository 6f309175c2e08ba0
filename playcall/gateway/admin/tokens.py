"""Tokens that a client application mints, so that a customer's browser can call the gateway itself."""

import math
import time
from collections.abc import Mapping
from typing import Any

from playcall.core.errors import BadInput, Conflict
from playcall.core.records import Record
from playcall.engine.records.requests import Turn
from playcall.gateway.auth.bearers import TOKEN_PREFIX, digest_of, new_credential, seal
from playcall.gateway.auth.permissions import Permission, Principal, Role
from playcall.gateway.service import Service, check_id
from playcall.gateway.validation import MAX_EVENT_BYTES, validate_json, validate_parameters
from playcall.store.access import credentials
from playcall.store.journal import journal

DEFAULT_LIFETIME = 900
MAX_LIFETIME = 3600


class Token(Record, frozen=True, kw_only=True):
    token: str
    expires_at: float


class Tokens(Service):
    async def mint(
        self,
        conversation: str,
        *,
        trusted: Mapping[str, Any] | None = None,
        agent: str | None = None,
        expires_in: float = DEFAULT_LIFETIME,
    ) -> Token:
        """A token for one conversation, whose every turn then carries `trusted`. It never outlives its minter."""
        minter, values, releases = self.principal, dict(trusted or {}), self._backend.releases
        minter.require(Permission.VOUCH, check_id("conversation id", conversation))
        if not 0 < expires_in <= MAX_LIFETIME:
            raise BadInput(f"A token's life must be above 0 and at most {MAX_LIFETIME} seconds.")
        validate_json("set of trusted parameters", values, MAX_EVENT_BYTES)
        validate_json("agent's name", agent, MAX_EVENT_BYTES)
        await self._backend.dispatcher.settled(conversation)
        known = await self._store.read(journal.look_up, conversation, "")
        release = await releases.of(known.release if known else None, agent)
        if agent not in (None, release.agent.name):
            raise Conflict(f"Conversation {conversation} is with the agent {release.agent.name}.")
        validate_parameters(Turn(id="", trusted=values), release)
        token = new_credential(TOKEN_PREFIX)
        expires_at = min(time.time() + expires_in, minter.expires_at or math.inf)
        customer = Principal(
            name="customer",
            roles=frozenset({Role.CUSTOMER}),
            conversation=conversation,
            trusted=values,
            agent=release.agent.name,
            key=minter.key,
            expires_at=expires_at,
        )
        await self._store.write(credentials.add_token, digest_of(token), expires_at, seal(token, customer))
        return Token(token=token, expires_at=expires_at)
