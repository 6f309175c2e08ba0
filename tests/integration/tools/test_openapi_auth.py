import asyncio
import base64
import json
import logging

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from playcall.core.errors import DefinitionError
from playcall.tools.protocol import NotSent, ToolError
from tests.support.shapes import parameter

SECRET = "hunter2/+="
ENVIRON = {"KEY": SECRET + "\n"}
KEY = {"env": "KEY"}


@pytest.mark.parametrize(
    ("auth", "header", "expected"),
    [
        ({"api_key": KEY, "header": "X-Key"}, "x-key", SECRET),
        ({"api_key": KEY, "cookie": "key"}, "cookie", f"key={SECRET}"),
        ({"bearer": KEY}, "authorization", f"Bearer {SECRET}"),
        ({"basic": {"username": "me", "password": KEY}}, "authorization", "Basic bWU6aHVudGVyMi8rPQ=="),
    ],
)
async def test_credentials_arrive_and_echoes_are_masked(api, server, auth, header, expected):
    tool = api(auth=auth, environ=ENVIRON)
    server.answer(200, {"seen": [expected]})
    server.answer(403, json.dumps({"seen": expected}).replace("/", "\\/").encode())
    output = await tool.call()
    with pytest.raises(ToolError) as caught:
        await tool.call()
    assert server.last.headers[header] == expected
    for text in (str(output), str(caught.value)):
        assert "[secret]" in text
        assert expected[-8:] not in text


async def test_a_key_goes_where_the_file_says_and_stays_out_of_logs(api, server, caplog):
    root = {"components": {"securitySchemes": {"k": {"type": "apiKey", "in": "query", "name": "key"}}}}
    tool = api(
        auth={"api_key": KEY}, root=root, parameters=[parameter("key", required=True)], environ=ENVIRON
    )
    server.answer(200, {"next": "/orders?key=hunter2%2F%2B%3D"})
    with caplog.at_level(logging.DEBUG):
        assert await tool.call() == {"next": "/orders?key=[secret]"}
    assert server.last.target == "/orders?key=hunter2%2F%2B%3D"
    assert "/orders" in caplog.text
    assert "hunter2" not in caplog.text
    with pytest.raises(DefinitionError, match="place for the API key"):
        api(auth={"api_key": KEY})


async def test_each_customer_has_their_own_credential(api, server):
    tool = api(auth={"bearer": {"secret": "login"}}, headers={"X-Version": "2"})
    for token in ("customer-1-token", "customer-2-token"):
        await tool.call(secrets={"login": token})
        assert (server.last.headers["authorization"], server.last.headers["x-version"]) == (
            f"Bearer {token}",
            "2",
        )
    with pytest.raises(ToolError, match="no credential login"):
        await tool.call()
    with pytest.raises(ToolError, match="control characters") as caught:
        await tool.call(secrets={"login": "hunter2\r\nX-Admin: 1"})
    assert "hunter2" not in str(caught.value)
    assert len(server.requests) == 2


@pytest.fixture
async def issuer(make_server):
    return await make_server()


@pytest.fixture
def oauth(api, issuer):
    def oauth(**more):
        client = {
            "token_url": issuer.url,
            "client_id": "me",
            "client_secret": KEY,
            "scopes": ["a", "b"],
            **more,
        }
        return api("POST /a", auth={"oauth": client}, environ=ENVIRON)

    return oauth


async def test_an_oauth_token_is_fetched_once_and_renewed_when_revoked(oauth, issuer, server):
    tool = oauth()
    for token in ("first", "second"):
        issuer.answer(200, {"access_token": token, "expires_in": 3600})
    await asyncio.gather(*(tool.call() for _ in range(3)))
    assert issuer.last.form == [("grant_type", "client_credentials"), ("scope", "a b")]
    assert base64.b64decode(issuer.last.headers["authorization"][6:]) == b"me:hunter2%2F%2B%3D"
    server.answer(401)
    await tool.call()
    assert [request.headers["authorization"] for request in server.requests] == ["Bearer first"] * 4 + [
        "Bearer second"
    ]


async def test_an_expired_token_is_not_used(oauth, issuer, server):
    tool = oauth(send_in="body")
    for token in ("first", "second"):
        issuer.answer(200, {"access_token": token, "expires_in": 1e-9})
        await tool.call()
        assert server.last.headers["authorization"] == f"Bearer {token}"
    assert ("client_secret", SECRET) in issuer.last.form


async def test_trouble_with_the_token_never_makes_a_write_uncertain(oauth, issuer, server):
    issuer.then("drop")
    issuer.answer(500)
    issuer.answer(401, {"error": f"invalid_client {SECRET}"})
    tool = oauth()
    for kind in (NotSent, NotSent, ToolError):
        with pytest.raises(ToolError) as caught:
            await tool.call()
        assert type(caught.value) is kind
    assert "invalid_client [secret]" in str(caught.value)
    assert server.requests == []


@pytest.mark.parametrize("token", ["access", "id"])
async def test_google_service_accounts(api, issuer, server, tmp_path, token):
    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()
    account = json.dumps(
        {"client_email": "bot@shop.invalid", "private_key": private, "token_uri": issuer.url}
    )
    (tmp_path / "key.json").write_text(account)
    environ = {"KEY": account if token == "id" else str(tmp_path / "key.json")}
    issuer.answer(200, {f"{token}_token": "granted"})
    await api(auth={"google": {"key": KEY, "token": token}}, environ=environ).call()
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    claims = jwt.decode(dict(issuer.last.form)["assertion"], certs=public, audience=issuer.url)
    assert claims["iss"] == "bot@shop.invalid"
    assert claims.get("target_audience") == (server.url if token == "id" else None)
    assert ("scope" in claims) == (token == "access")
    assert server.last.headers["authorization"] == "Bearer granted"


async def test_a_bad_google_key_is_not_quoted(api):
    with pytest.raises(ToolError, match="KEY is no service account") as caught:
        await api(auth={"google": {"key": KEY}}, environ=ENVIRON).call()
    assert "hunter2" not in str(caught.value)
