"""The permission that each route needs. A route that is missing here fails the tests.

A request gets the smallest body and query that the route's schema allows. Where that will not do, give one.
"""

from dataclasses import dataclass

from playcall.gateway.auth.permissions import Permission as P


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
    "GET /docs/{name}": PUBLIC,
    "GET /healthz": PUBLIC,
    "GET /v1/me": ANY_CALLER,
    f"POST {C}/turns": Needs(P.CHAT, {"text": "hello"}),
    f"POST {C}/turns/stream": Needs(P.CHAT, {"text": "hello"}),
    f"GET {C}": P.READ,
    f"GET {C}/messages": P.READ,
    f"GET {C}/messages/stream": P.READ,
    f"POST {C}/tokens": P.VOUCH,
    "GET /v1/incident": P.ADMINISTER,
    "GET /v1/incident/log": P.AUDIT,
    **{
        f"POST /v1/incident/{action}": P.ADMINISTER
        for action in ("tool-off", "tool-on", "hand-back", "bot-on", "rollback", "move")
    },
    "POST /v1/incident/bot-off": Needs(
        P.ADMINISTER, {"reason": " "}
    ),  # Refused, or it would stop the walk's bot.
    "POST /v1/keys": P.ADMINISTER,
    "GET /v1/keys": P.ADMINISTER,
    "DELETE /v1/keys/{key}": P.ADMINISTER,
    "GET /v1/conversations": P.SEARCH,
    "POST /v1/search": P.SEARCH,
    f"POST {C}/close": P.OPERATE,
    f"POST {C}/move": P.OPERATE,
    f"GET {C}/ticket": P.DESK,
    f"POST {C}/take-over": P.SUPERVISE,
    "GET /v1/tickets": P.DESK,
    "POST /v1/tickets/next": P.DESK,
    "GET /v1/tickets/{ticket}": P.DESK,
    "GET /v1/tickets/{ticket}/messages": P.DESK,
    "POST /v1/tickets/{ticket}/claim": P.DESK,
    "POST /v1/tickets/{ticket}/reply": P.DESK,
    "POST /v1/tickets/{ticket}/note": P.DESK,
    "POST /v1/tickets/{ticket}/transfer": P.DESK,
    "POST /v1/tickets/{ticket}/release": P.DESK,
    "POST /v1/tickets/{ticket}/resolve": P.DESK,
    "POST /v1/tickets/{ticket}/hand-back": P.DESK,
    "POST /v1/tickets/{ticket}/approve": P.DESK,
    "POST /v1/tickets/{ticket}/reject": P.DESK,
    "GET /v1/desk/queues": P.DESK,
    "GET /v1/desk/people": P.DESK,
    "PUT /v1/desk/presence": P.DESK,
    "PUT /v1/desk/limit": P.SUPERVISE,
    "GET /v1/desk/stream": P.DESK,
    f"GET {C}/audit": P.AUDIT,
    f"GET {C}/audit/prompts/{{sequence}}": P.AUDIT,
    f"GET {C}/audit/bundle": P.AUDIT,
    "GET /v1/audit/verification": P.AUDIT,
    "GET /v1/audit/key": P.AUDIT,
    f"POST {C}/erase": P.ADMINISTER,
    f"PUT {C}/legal-hold": P.ADMINISTER,
    f"DELETE {C}/legal-hold": P.ADMINISTER,
    "GET /v1/webhooks/failing": P.OPERATE,
    "POST /v1/webhooks/retry": P.OPERATE,
    "GET /v1/profiles": (P.SUGGEST, P.VOUCH, P.AUTHOR),
    f"POST {C}/companion/start": P.VOUCH,
    f"PUT {C}/companion/profile": (P.SUGGEST, P.VOUCH),
    f"POST {C}/companion/replies": P.SUGGEST,
    f"GET {C}/companion/guidance": P.SUGGEST,
    f"GET {C}/companion/stream": P.SUGGEST,
    f"POST {C}/companion/queries": P.SUGGEST,
    f"POST {C}/companion/queries/stream": P.SUGGEST,
    f"POST {C}/companion/cancel": P.SUGGEST,
    f"WS {C}/companion/socket": P.SUGGEST,
    "GET /v1/answer-records": (P.SUPERVISE, P.AUDIT),
    "GET /v1/answer-records/{record}": P.SUGGEST,
    "PATCH /v1/answer-records/{record}/feedback": P.SUGGEST,
    "POST /v1/answer-records/{record}/decision": P.SUGGEST,
    "POST /v1/tools/{tool}/trials": P.AUTHOR,
}
