"""API keys for programs and staff. Managing them needs only the store."""

import secrets
import time
import unicodedata
from collections.abc import Iterable

import msgspec

from playcall.core.errors import BadInput
from playcall.core.logs import log
from playcall.gateway.auth.bearers import KEY_PREFIX, digest_of, new_credential
from playcall.gateway.auth.permissions import STAFF_ROLES, Permission, Principal, check_staff_name, staff_role
from playcall.store.access import credentials
from playcall.store.access.credentials import Key
from playcall.store.store import Store

_LONGEST_LIFE = 100 * 365 * 86400


class NewKey(Key, frozen=True, kw_only=True):
    secret: str
    """Shown this once."""


class Keys:
    def __init__(self, store: Store, principal: Principal) -> None:
        self._store, self.principal = store, principal

    async def create(
        self,
        name: str,
        *,
        roles: Iterable[str],
        queues: Iterable[str] = (),
        skills: Iterable[str] = (),
        expires_in: float | None = None,
    ) -> NewKey:
        """Keys with one name are one caller, so a key can be replaced without a gap."""
        self.principal.require(Permission.ADMINISTER)
        if not (granted := {staff_role(role) for role in roles}):
            raise BadInput(f"A key needs a role: {', '.join(STAFF_ROLES)}.")
        if expires_in is not None and not 0 < expires_in <= _LONGEST_LIFE:
            raise BadInput("A key's life must be above zero and at most 100 years.")
        now, secret = time.time(), new_credential(KEY_PREFIX)
        key = Key(
            id=secrets.token_hex(6),
            name=check_staff_name(name),
            roles=tuple(sorted(role.value for role in granted)),
            queues=_labels("queue", queues),
            skills=_labels("skill", skills),
            created_at=now,
            created_by=self.principal.actor,
            expires_at=expires_in and now + expires_in,
            revoked_at=None,
            revoked_by=None,
        )
        await self._store.write(credentials.add_key, key, digest_of(secret))
        log.info("key created", key=key.id, name=key.name, roles=key.roles, by=key.created_by)
        return NewKey(**msgspec.structs.asdict(key), secret=secret)

    async def revoke(self, key: str) -> Key:
        """Also ends the customers' tokens that the key minted."""
        self.principal.require(Permission.ADMINISTER)
        revoked = await self._store.write(credentials.revoke_key, key, self.principal.actor)
        log.info("key revoked", key=revoked.id, name=revoked.name, by=self.principal.actor)
        return revoked

    async def list(self) -> list[Key]:
        self.principal.require(Permission.ADMINISTER)
        return await self._store.read(credentials.all_keys)


def _labels(what: str, given: Iterable[str]) -> tuple[str, ...]:
    labels = {unicodedata.normalize("NFC", label.strip()) for label in given}
    if not all(0 < len(label) <= 128 and label.isprintable() for label in labels):
        raise BadInput(f"A {what} is named with 1 to 128 printable characters.")
    return tuple(sorted(labels))
