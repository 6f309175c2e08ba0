import re

from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from playcall.api.app import create_app
from playcall.gateway.auth.permissions import GRANTS, Permission, Role
from tests.support.callers import customer, holding
from tests.support.model import finish
from tests.support.route_permissions import ROUTES
from tests.support.routes import faults, routes_of


def smallest(schema, spec):
    if "$ref" in schema:
        return smallest(spec["components"]["schemas"][schema["$ref"].rpartition("/")[2]], spec)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return smallest(choices[0], spec)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("type") == "object":
        return {name: smallest(schema["properties"][name], spec) for name in schema.get("required", ())}
    return {"array": [], "boolean": False, "integer": 1, "number": 1}.get(schema.get("type"), "x")


def calling(engine, http, ticket="1"):
    """The routes, and a function that calls one and gives its status."""
    app = create_app(engine.playcall)
    routes, spec = routes_of(app), app.openapi()

    async def attempt(name, credential, conversation, body):
        method, template = name.split()[0], routes[name]
        path = re.sub(
            r"{\w+}", "1", template.replace("{conversation}", conversation).replace("{ticket}", ticket)
        )
        if method == "WS":
            offered = ["playcall", *([f"bearer.{credential}"] if credential else [])]
            try:
                async with connect(
                    str(http.base_url.copy_with(scheme="ws", path=path)), subprotocols=offered, proxy=None
                ):
                    return 101
            except InvalidStatus as refused:
                return refused.response.status_code
        operation = spec["paths"].get(template, {}).get(method.lower(), {})
        if body is None and (
            content := operation.get("requestBody", {}).get("content", {}).get("application/json")
        ):
            body = smallest(content["schema"], spec)
        required = (
            each for each in operation.get("parameters", ()) if each["in"] == "query" and each["required"]
        )
        query = {each["name"]: smallest(each["schema"], spec) for each in required}
        headers = holding(credential) if credential else {}
        async with http.stream(method, path, json=body, params=query, headers=headers) as response:
            return response.status_code

    return routes, attempt


async def walk(engine, http, expectations):
    routes, attempt = calling(engine, http)
    return await faults(engine, routes, expectations, attempt)


async def test_every_route_follows_the_table_for_every_caller(engine, http):
    assert not (found := await walk(engine, http, ROUTES)), "\n".join(found)


async def test_a_ticket_is_open_only_to_its_queue_and_its_notes_not_to_the_customer(engine, http):
    engine.model.answers(finish("ESCALATED", "Seems upset"))
    await engine.send("A person, please")
    desk, keys = engine.playcall.desk, engine.playcall.keys
    (ticket,) = [listed.id for listed in await desk.tickets()]
    await desk.note(ticket, "Seems dishonest", id="n1")
    routes, attempt = calling(engine, http, ticket)
    insider, outsider = [
        await keys.create(name, roles=["agent"], queues=[name]) for name in ("default", "other")
    ]

    assert await attempt("GET /v1/tickets/{ticket}", insider.secret, engine.id, None) == 200
    for name in (name for name in routes if "{conversation}" in name or "{ticket}" in name):
        assert await attempt(name, outsider.secret, engine.id, None) in (403, 404), name

    path, headers = f"/v1/conversations/{engine.id}", await customer(engine)
    seen = [await http.get(path + rest, headers=headers) for rest in ("", "/messages")]
    seen.append(await http.post(f"{path}/turns", json={"id": "n1", "text": "Well?"}, headers=headers))
    assert "A person, please" in seen[1].text
    assert all("Seems" not in answer.text for answer in seen)


async def test_the_walk_notices_a_missing_or_wrong_expectation(engine, http):
    found = await walk(engine, http, {"GET /v1/keys": Permission.SEARCH, "GET /healthz": Permission.AUDIT})

    assert "POST /v1/keys: no expectation is declared" in found
    assert "GET /v1/keys as supervisor: 403, not let in" in found
    assert any(fault.startswith("GET /healthz as nobody") for fault in found)


async def test_the_openapi_description_says_which_routes_need_a_credential(http):
    paths = (await http.get("/openapi.json")).json()["paths"]

    assert paths["/v1/me"]["get"]["security"] == [{"bearer": []}]
    assert "security" not in paths["/healthz"]["get"]


def test_the_manual_shows_the_table(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/guides/access.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \|[^|]+\| ([a-z, ]+) \|$", manual, re.MULTILINE)

    assert {permission: set(roles.split(", ")) for permission, roles in rows} == {
        permission: {role for role in Role if permission in GRANTS[role]} for permission in Permission
    }
