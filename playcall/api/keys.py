"""API keys, customers' tokens, and who the caller is."""

from typing import Any

from fastapi import APIRouter

from playcall.api.bodies import In, Out
from playcall.api.caller import Caller
from playcall.api.published import Public
from playcall.gateway.admin.tokens import DEFAULT_LIFETIME, Token
from playcall.gateway.auth.keys import NewKey
from playcall.gateway.auth.permissions import Permission, Role
from playcall.playbooks.definitions.base import Duration
from playcall.store.access.credentials import Key

router = APIRouter(prefix="/v1", tags=["keys"])


class KeyIn(In):
    name: str
    """Who uses it. The journal records their actions under this name."""
    roles: list[str]
    queues: list[str] = []
    skills: list[str] = []
    expires_in: Duration | None = None


class KeysOut(Out):
    keys: Public[list[Key]]


class TokenIn(In):
    trusted: dict[str, Any] = {}
    """What the client application vouches for. Every turn sent with the token carries it."""
    agent: str | None = None
    """Which agent a new conversation is with. Left out, the one last deployed."""
    expires_in: Duration = DEFAULT_LIFETIME


class CallerOut(Out):
    name: str
    roles: list[Role]
    permissions: list[Permission]
    conversation: str | None
    queues: list[str]
    skills: list[str]
    expires_at: float | None


@router.post("/keys", status_code=201)
async def create_key(playcall: Caller, key: KeyIn) -> Public[NewKey]:
    """Make an API key."""
    return await playcall.keys.create(**dict(key))


@router.get("/keys")
async def list_keys(playcall: Caller) -> KeysOut:
    """All keys, including expired and revoked ones, without their secrets."""
    return KeysOut(keys=await playcall.keys.list())


@router.delete("/keys/{key}")
async def revoke_key(playcall: Caller, key: str) -> Public[Key]:
    """Revoke a key, and with it the customers' tokens that it minted."""
    return await playcall.keys.revoke(key)


@router.post("/conversations/{conversation}/tokens", status_code=201)
async def mint_token(playcall: Caller, conversation: str, token: TokenIn | None = None) -> Public[Token]:
    """Mint a short-lived token with which a customer can chat in this conversation, and no other."""
    return await playcall.tokens.mint(conversation, **dict(token or TokenIn()))


@router.get("/me")
async def describe_caller(playcall: Caller) -> CallerOut:
    """Who the credential belongs to, and what it allows."""
    caller = playcall.principal
    permissions = [each for each in Permission if caller.may(each, caller.conversation)]
    sets = {"roles": sorted(caller.roles), "queues": sorted(caller.queues), "skills": sorted(caller.skills)}
    return CallerOut.model_validate(vars(caller) | sets | {"permissions": permissions})
