"""The permission that each route needs. A route that is missing here fails the tests.

A request gets the smallest body and query that the route's schema allows. Where that will not do, give one.
"""

from dataclasses import dataclass

from playcall.gateway.access import Permission as P


@dataclass(frozen=True)
class Needs:
    """`permissions` is one permission, or several of which any will do."""

    permissions: P | tuple[P, ...]
    body: object = None


PUBLIC = None
ANY_CALLER = tuple(P)
C = "/v1/conversations/{conversation}"

ROUTES = {
    "GET /openapi.json": PUBLIC,
    "GET /docs": PUBLIC,
    "GET /docs/oauth2-redirect": PUBLIC,
    "GET /healthz": PUBLIC,
    "GET /v1/me": ANY_CALLER,
    f"POST {C}/turns": Needs(P.CHAT, {"text": "hello"}),
    f"POST {C}/turns/stream": Needs(P.CHAT, {"text": "hello"}),
    f"GET {C}": P.READ,
    f"GET {C}/messages": P.READ,
    f"GET {C}/messages/stream": P.READ,
    f"POST {C}/tokens": P.VOUCH,
    "POST /v1/keys": P.ADMINISTER,
    "GET /v1/keys": P.ADMINISTER,
    "DELETE /v1/keys/{key}": P.ADMINISTER,
    "GET /v1/conversations": P.SEARCH,
    "POST /v1/search": P.SEARCH,
    f"POST {C}/close": P.OPERATE,
    f"POST {C}/move": P.OPERATE,
}
