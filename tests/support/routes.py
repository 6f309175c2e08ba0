"""Calls every entry point of a front end as every kind of caller, and compares the answers with the table.

Another protocol needs only its own expectations, and an `attempt` that gives its answer as an HTTP status.
"""

import asyncio
import uuid

from fastapi.routing import iter_route_contexts

from playcall.gateway.auth.permissions import GRANTS, Role
from tests.support.route_permissions import ANY_CALLER, PUBLIC, Needs

_REFUSALS = (401, 403)


async def faults(engine, entry_points, expectations, attempt):
    """`attempt(entry_point, credential or None, conversation, body or None)` gives a status."""
    found = [f"{name}: no expectation is declared" for name in entry_points if name not in expectations]
    found += [f"{name}: there is no such entry point" for name in expectations if name not in entry_points]
    playcall = engine.playcall
    credentials = {"nobody": None, "unknown key": "pck_" + "0" * 64}
    for role in Role:
        if role is not Role.CUSTOMER:
            credentials[role] = (
                await playcall.keys.create(f"some-{role}", roles=[role], queues=["default"])
            ).secret
    credentials["another customer"] = (await playcall.tokens.mint("elsewhere")).token

    async def check(name, needs, caller, credential):
        conversation = uuid.uuid4().hex
        if caller is Role.CUSTOMER:
            credential = (await playcall.tokens.mint(conversation)).token
        status = await attempt(name, credential, conversation, needs.body)
        refusal = _refusal(needs.permissions, caller)
        if status != refusal if refusal else status in (*_REFUSALS, 500):
            found.append(f"{name} as {caller}: {status}, not {refusal or 'let in'}")

    for name in entry_points:
        if name in expectations:
            needs = expectations[name] if isinstance(expectations[name], Needs) else Needs(expectations[name])
            callers = credentials | {Role.CUSTOMER: None}
            await asyncio.gather(*(check(name, needs, *caller) for caller in callers.items()))
    return found


def _refusal(permissions, caller):
    if caller == "unknown key":
        return 401
    if permissions is PUBLIC:
        return None
    if caller == "nobody":
        return 401
    if permissions is ANY_CALLER:
        return None
    wanted = permissions if isinstance(permissions, tuple) else (permissions,)
    return None if GRANTS.get(caller, frozenset()).intersection(wanted) else 403


def routes_of(app):
    """Named as in the expectations. HEAD runs the same function as GET."""
    return {
        f"{method} {route.path}": route.path_format
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ["WS"]
        if method != "HEAD"
    }
