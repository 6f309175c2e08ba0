"""No credential is written or printed, wherever the export keeps it."""

import pytest

from tests.support.exports import DESK, EXAMPLE, FLOW, HOOK, ORDERS, SCHEMA, SPEC, Imported, files_in

SECRET = "s3cretValue0123456789abc"
URL = "http://127.0.0.1:9"


def tool(**authentication):
    return {ORDERS: {"openApiSpec": {"authentication": authentication}}}


def hook(**service):
    return {HOOK: {"genericWebService": {"uri": URL, **service}}}


def with_default(name, where):
    added = f"      parameters:\n        - {{name: {name}, in: {where}, schema: {{default: {SECRET}}}}}\n"
    return {SCHEMA: SPEC.replace("      parameters:\n", added)}


OAUTH = {"clientId": "shop", "clientSecret": SECRET, "tokenEndpoint": f"{URL}/token"}


@pytest.mark.parametrize(
    ("changes", "variable"),
    [
        (
            tool(apiKeyConfig={"keyName": "k", "apiKey": SECRET, "requestLocation": "QUERY_STRING"}),
            "ORDERS_API_API_KEY",
        ),
        (tool(bearerTokenConfig={"token": SECRET}), "ORDERS_API_TOKEN"),
        (tool(oauthConfig=OAUTH), "ORDERS_API_CLIENT_SECRET"),
        (with_default("X-Api-Key", "header"), "ORDERS_API_X_API_KEY"),
        (with_default("appid", "query"), "ORDERS_API_API_KEY"),
        ({SCHEMA: SPEC.replace("http://", f"http://me:{SECRET}@")}, "ORDERS_API_PASSWORD"),
        ({SCHEMA: SPEC.replace("/v1", f"/v1?code={SECRET}")}, "ORDERS_API_API_KEY"),
        (hook(username="me", password=SECRET), "CLAIMS_PASSWORD"),
        (hook(requestHeaders={"Authorization": f"Bearer {SECRET}"}), "CLAIMS_AUTHORIZATION"),
        (hook(requestHeaders=[{"key": "X-Shop", "value": SECRET}]), "CLAIMS_X_SHOP"),
        (hook(oauthConfig=OAUTH), "CLAIMS_CLIENT_SECRET"),
        (hook(uri=f"{URL}/hook?code={SECRET}"), "CLAIMS_URL"),
        (hook(uri=f"{URL}/services/{SECRET}"), "CLAIMS_URL"),
        (hook(uri=f"http://me:{SECRET}@127.0.0.1:9"), "CLAIMS_PASSWORD"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_credential_becomes_a_reference_and_its_copies_go(tmp_path, changes, variable):
    copied = {EXAMPLE: {"description": f"The key is {SECRET}."}}
    imported = Imported(tmp_path, changes | copied)
    written = b"".join(files_in(imported.folder).values()).decode()
    assert SECRET not in written + imported.printed
    assert f"{{env: {variable}}}" in written
    assert f"Set `{variable}`" in imported.report


def test_credentials_in_bodies_and_steps_are_removed(tmp_path):
    key = "AIza" + "x1" * 17 + "y"
    changes = hook(webhookType="FLEXIBLE", requestBody=f'{{"apiKey": "{SECRET}"}}') | {
        DESK: {"goal": f"Send {key}"}
    }
    imported = Imported(tmp_path, changes)
    assert imported.release.playbooks["front_desk"].goal == "Send REMOVED"
    assert imported.release.webhooks["claims"].flexible.body == {"apiKey": "REMOVED"}
    assert "(webhooks/claims.yaml, playbooks/front_desk.yaml)" in imported.report


def test_a_token_from_the_session_is_the_customers_own_secret(tmp_path):
    release = Imported(tmp_path, tool(bearerTokenConfig={"token": "$session.params.login"})).release
    assert release.tools["orders_api"].auth.bearer.secret == "login"


def test_googles_own_identity_needs_a_key(tmp_path):
    release = Imported(
        tmp_path, tool(serviceAgentAuthConfig={}) | hook(serviceAgentAuth="ACCESS_TOKEN")
    ).release
    assert release.tools["orders_api"].auth.google.token == "id"
    assert release.webhooks["claims"].auth.google.token == "access"


def test_a_key_that_a_flow_sets_is_removed(tmp_path):
    presets = [
        {"parameter": "api_key", "value": SECRET},
        {"parameter": "order", "value": "A1234567890123456"},
    ]
    routes = [{"triggerFulfillment": {"setParameterActions": presets}}]
    (route,) = Imported(tmp_path, {FLOW: {"transitionRoutes": routes}}).release.flows["Claim"].routes
    assert route.set == {"api_key": "REMOVED", "order": "A1234567890123456"}


def test_a_password_that_is_a_word_leaves_other_uses_of_the_word_alone(tmp_path):
    spec = {SCHEMA: with_default("X-Api-Key", "header")[SCHEMA].replace(SECRET, "string")}
    imported = Imported(tmp_path, spec | hook(username="me", password="refund"))
    assert "{default: REMOVED}" in imported.text("openapi/orders_api.yaml")
    assert "{type: string}" in imported.text("openapi/orders_api.yaml")
    assert "${PLAYBOOK: refund}" in imported.release.playbooks["front_desk"].steps
