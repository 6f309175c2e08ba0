"""JWTs from an OpenID Connect provider."""

import asyncio
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx
import jwt
import msgspec

from playcall.core.errors import BadInput, SetupError, Unauthenticated, Unavailable
from playcall.core.http import make_client
from playcall.core.logs import log
from playcall.core.network import is_loopback
from playcall.gateway.auth.permissions import STAFF_ROLES, Principal, Role, check_staff_name

ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
"""No shared-secret algorithm is here: with one, a published key would sign tokens."""
CLOCK_SKEW = 30
_FETCH_SECONDS = 10
_OWN_ROLES = {f"playcall-{name}": role for name, role in STAFF_ROLES.items()}
"""A bare `admin` in a company's directory is seldom meant for Playcall, so it counts only when mapped."""


@dataclass(frozen=True, kw_only=True)
class OidcSettings:
    issuer: str
    audience: str
    name_claim: str = "sub"
    roles_claim: str = "roles"
    queues_claim: str = "queues"
    skills_claim: str = "skills"
    roles: Mapping[str, frozenset[Role]] = field(default_factory=dict)
    """The roles that other values of the roles claim stand for."""
    refresh_after: float = 300
    """Seconds after which the provider's keys are fetched again, in the background."""
    retry_after: float = 10
    """The fewest seconds between fetches, however many tokens name an unknown key."""
    trust_for: float = 3600
    """Seconds for which keys are still used while the provider does not answer."""


class _Discovery(msgspec.Struct):
    issuer: str
    jwks_uri: str


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


class Provider:
    def __init__(self, settings: OidcSettings) -> None:
        _check_url("issuer", settings.issuer)
        if not settings.audience:
            raise SetupError(
                "An OIDC issuer needs an audience, or tokens meant for other services would be accepted. "
                "Give --oidc-audience."
            )
        self._settings = settings
        self._keys: list[jwt.PyJWK] = []
        self._fetched_at = self._tried_at = -math.inf
        self._fetching: asyncio.Task[None] | None = None

    async def verify(self, token: str) -> Principal:
        settings = self._settings
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in ALGORITHMS:
                raise Unauthenticated(f"A JWT must be signed with one of {', '.join(ALGORITHMS)}.")
            claims = jwt.decode(
                token,
                await self._key(header.get("kid"), header["alg"]),
                algorithms=ALGORITHMS,
                issuer=settings.issuer,
                audience=settings.audience,
                leeway=CLOCK_SKEW,
                options={"require": ["exp", "iss", "aud"]},
            )
            return self._principal(claims)
        except (jwt.PyJWTError, BadInput) as error:
            raise Unauthenticated(f"The JWT is refused: {str(error).rstrip('.')[:200]}.") from error

    async def refresh(self) -> None:
        """Fetch the provider's keys. While it is down, API keys and the keys fetched earlier go on working."""
        try:
            await self._fetch()
        except SetupError as error:
            log.warning("OIDC keys not refreshed", cause=str(error))

    async def _fetch(self) -> None:
        issuer = self._settings.issuer
        try:
            async with asyncio.timeout(_FETCH_SECONDS), make_client() as http:
                answer = await http.get(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
                found = msgspec.json.decode(answer.raise_for_status().content, type=_Discovery)
                if found.issuer != issuer:
                    raise SetupError(f"The OIDC provider calls itself {found.issuer}, not {issuer}.")
                answer = await http.get(_check_url("jwks_uri", found.jwks_uri))
                published = msgspec.json.decode(answer.raise_for_status().content, type=_KeySet).keys
        except (httpx.HTTPError, TimeoutError, msgspec.DecodeError) as error:
            cause = str(error).partition("\n")[0] or "no answer in time"
            raise SetupError(f"Cannot read the keys of the OIDC provider {issuer}: {cause}") from error
        self._keys = [key for jwk in published for key in _signing_keys(jwk)]
        self._fetched_at = time.monotonic()

    async def _key(self, kid: str | None, algorithm: str) -> jwt.PyJWK:
        now, settings = time.monotonic(), self._settings
        key = self._find(kid, algorithm)
        wanted = key is None or now - self._fetched_at > settings.refresh_after
        idle = self._fetching is None or self._fetching.done()
        if wanted and idle and now - self._tried_at >= settings.retry_after:
            self._tried_at, self._fetching = now, asyncio.create_task(self.refresh())
        if key is None and self._fetching:
            await asyncio.shield(self._fetching)
            key = self._find(kid, algorithm)
        if key:
            return key
        if self._outdated():
            raise Unavailable("The OIDC provider's keys cannot be read. The server's log has the cause.")
        raise Unauthenticated("The JWT is signed with a key that the provider does not publish.")

    def _outdated(self) -> bool:
        return time.monotonic() - self._fetched_at > self._settings.trust_for

    def _find(self, kid: str | None, algorithm: str) -> jwt.PyJWK | None:
        fitting = (key for key in self._keys if key.algorithm_name == algorithm and kid in (None, key.key_id))
        return None if self._outdated() else next(fitting, None)

    def _principal(self, claims: dict[str, Any]) -> Principal:
        settings = self._settings
        if not isinstance(name := _claim(claims, settings.name_claim), str):
            raise BadInput(f"it has no {settings.name_claim} claim")
        if settings.name_claim == "email" and claims.get("email_verified") in (False, "false"):
            raise BadInput("its email address is not verified")
        values = _values(claims, settings.roles_claim)
        roles = {_OWN_ROLES[value] for value in values if value in _OWN_ROLES}
        return Principal(
            name=check_staff_name(name),
            roles=frozenset(roles.union(*(settings.roles.get(value, ()) for value in values))),
            queues=_values(claims, settings.queues_claim),
            skills=_values(claims, settings.skills_claim),
            expires_at=float(claims["exp"]),
        )


def _check_url(what: str, url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise SetupError(f"The OIDC {what} is not a URL: {error}.") from error
    secure = parsed.scheme == "https" or (parsed.scheme == "http" and is_loopback(parsed.host))
    if not (parsed.host and secure):
        raise SetupError(f"The OIDC {what} must be an https:// URL, not {url}.")
    return url


def _signing_keys(jwk: dict[str, Any]) -> list[jwt.PyJWK]:
    """One for each algorithm that the key may be used with. An RSA key that names none serves several."""
    if jwk.get("use", "sig") != "sig":
        return []
    family = [name for name in ALGORITHMS if name[:2] in ("RS", "PS")] if jwk.get("kty") == "RSA" else [None]
    try:
        return [jwt.PyJWK(jwk, algorithm) for algorithm in ([jwk["alg"]] if "alg" in jwk else family)]
    except jwt.PyJWTError:
        return []


def _claim(claims: dict[str, Any], name: str) -> Any:
    """A name is tried whole first, since namespaced claims are URLs; then as a path such as `realm.roles`."""
    if name in claims:
        return claims[name]
    first, _, rest = name.partition(".")
    return _claim(claims[first], rest) if isinstance(claims.get(first), dict) else None


def _values(claims: dict[str, Any], name: str) -> frozenset[str]:
    """Only OAuth's scopes are split at spaces: part of a group's name must not pass for a role."""
    value = _claim(claims, name)
    if isinstance(value, str):
        value = value.split() if name in ("scope", "scp") else [value]
    return frozenset(item for item in (value if isinstance(value, list) else ()) if isinstance(item, str))
