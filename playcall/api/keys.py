"""API keys, customers' tokens, and who the caller is."""

from typing import Any, Literal

from fastapi import APIRouter

from playcall.api.caller import Caller
from playcall.api.shapes import In, Out
from playcall.gateway.admin.tokens import USUAL_LIFE
from playcall.gateway.auth.permissions import Permission, Role
from playcall.playbooks.definitions.base import Duration

router = APIRouter(prefix="/v1", tags=["keys"])


class KeyIn(In):
    name: str
    """Who uses it. The journal records their actions under this name."""
    roles: list[str]
    queues: list[str] = []
    skills: list[str] = []
    expires_in: Duration | None = None


class KeyOut(Out):
    id: str
    name: str
    roles: list[Role]
    queues: list[str]
    skills: list[str]
    status: Literal["active", "expired", "revoked"]
    created_at: float
    created_by: str
    expires_at: float | None
    revoked_at: float | None
    revoked_by: str | None


class NewKeyOut(KeyOut):
    secret: str
    """Shown this once."""


class KeysOut(Out):
    keys: list[KeyOut]


class TokenIn(In):
    trusted: dict[str, Any] = {}
    """What the client application vouches for. Every turn sent with the token carries it."""
    agent: str | None = None
    """Which agent a new conversation is with. Left out, the one last deployed."""
    expires_in: Duration = USUAL_LIFE


class TokenOut(Out):
    token: str
    expires_at: float


class CallerOut(Out):
    name: str
    roles: list[Role]
    permissions: list[Permission]
    conversation: str | None
    queues: list[str]
    skills: list[str]
    expires_at: float | None


@router.post("/keys", status_code=201)
async def create_key(playcall: Caller, key: KeyIn) -> NewKeyOut:
    """Make an API key."""
    return NewKeyOut.model_validate(await playcall.keys.create(**dict(key)))


@router.get("/keys")
async def list_keys(playcall: Caller) -> KeysOut:
    """Every key there has been, without its secret."""
    return KeysOut.model_validate({"keys": await playcall.keys.list()})


@router.delete("/keys/{key}")
async def revoke_key(playcall: Caller, key: str) -> KeyOut:
    """Revoke a key, and with it the customers' tokens that it minted."""
    return KeyOut.model_validate(await playcall.keys.revoke(key))


@router.post("/conversations/{conversation}/tokens", status_code=201)
async def mint_token(playcall: Caller, conversation: str, token: TokenIn | None = None) -> TokenOut:
    """Mint a short-lived token with which a customer can chat in this conversation, and no other."""
    return TokenOut.model_validate(await playcall.tokens.mint(conversation, **dict(token or TokenIn())))


@router.get("/me")
async def describe_caller(playcall: Caller) -> CallerOut:
    """Who the credential belongs to, and what it allows."""
    caller = playcall.principal
    return CallerOut(
        name=caller.name,
        roles=sorted(caller.roles),
        permissions=[each for each in Permission if caller.may(each, caller.conversation)],
        conversation=caller.conversation,
        queues=sorted(caller.queues),
        skills=sorted(caller.skills),
        expires_at=caller.expires_at,
    )
