"""What each part of an export becomes."""

import pytest
import yaml

from tests.support.exports import (
    AGENT,
    DESK,
    EXAMPLE,
    FLOW,
    HOOK,
    ORDERS,
    REFUND,
    SCHEMA,
    SPEC,
    ZERO,
    Imported,
    parameter,
    says,
)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return Imported(tmp_path_factory.mktemp("plain"))


def test_a_playbook_reads_as_a_person_would_write_it(plain):
    assert plain.text("playbooks/front_desk.yaml") == (
        "# yaml-language-server: $schema=../.schemas/playbooks.json\n"
        "# In Dialogflow: Front Desk\n"
        "goal: Help.\n"
        "steps: |\n"
        "  - Look it up: ${TOOL: orders_api}\n"
        "    - Then ${PLAYBOOK: refund}.\n"
        "      Be kind.\n"
        "  - For damage use ${FLOW: Claim}.\n"
        "tools: [faq]\n"
    )
    assert (plain.folder / ".schemas/playbooks.json").exists()
    assert plain.release.playbooks["refund"].steps == "- Refund $order.\n"


def test_an_example_keeps_its_strategy_and_loses_its_wrappers(plain):
    (example,) = plain.release.playbooks["front_desk"].examples
    assert (example.name, example.selection, example.language, example.state) == (
        "late: parcel",
        "always",
        "any",
        "OK",
    )
    user, tool, run, agent = example.actions
    assert (user.user, agent.agent) == ("no", "Order #7: done")
    assert (tool.tool.action, tool.tool.input, tool.tool.output) == ("find_order", {"id": "007"}, {"days": 4})
    assert (run.playbook.name, run.playbook.inputs, run.playbook.state) == (
        "refund",
        {"order": "007"},
        "CANCELLED",
    )


def test_settings_and_ids(plain):
    agent = plain.release.agent
    assert (agent.name, agent.start, agent.time_zone) == ("parcel_shop", "front_desk", "Europe/Oslo")
    assert (agent.model.temperature, agent.model.token_budget, agent.languages) == (0.9, 100_000, ["en-gb"])
    assert agent.parameters["size"].sensitive
    assert agent.dialogflow_ids[ZERO] == "playbooks/front_desk"
    assert agent.dialogflow_ids[AGENT.rpartition("/")[2]] == "agent"
    assert plain.release.webhooks["claims"].timeout == 9
    assert "Not supported" not in plain.report


@pytest.mark.parametrize(
    ("values", "given", "output"),
    [
        ({"inputParameters": [{"name": "find order input", "value": {"id": "1"}}]}, {"id": "1"}, None),
        ({"inputActionParameters": {"requestBody": '{"id": "1,}",\n}'}}, {"id": "1,}"}, None),
        ({"inputActionParameters": {"input": "1"}}, {"id": "1"}, None),
        (
            {"inputActionParameters": {"requestBody": ""}, "outputActionParameters": {"default": "[1]"}},
            {},
            [1],
        ),
        (
            {"outputActionParameters": {"200": {}, "404": {"why": "gone"}}},
            {},
            '404 Not found: {"why": "gone"}',
        ),
    ],
)
def test_wrapped_values(tmp_path, values, given, output):
    action = {"toolUse": {"tool": "tool-1", "action": "POST/orders", **values}}
    release = Imported(tmp_path, {EXAMPLE: {"actions": [action]}}).release
    use = release.playbooks["front_desk"].examples[0].actions[0].tool
    assert (use.action, use.input, use.output) == ("find_order", given, output)


def test_whatever_is_not_imported_is_reported_without_its_value(tmp_path):
    report = Imported(
        tmp_path,
        {
            DESK: {"futureSetting": {"level": "private-value"}, "codeBlock": {"code": "x = 1"}},
            REFUND: {"playbookType": "PIPELINE", "referencedTools": ["df-code-interpreter-tool"]},
            FLOW: {"transitionRoutes": [{"triggerFulfillment": {"messages": [{"endInteraction": {}}]}}]},
            "agent.json": {"speechToTextSettings": {"enableSpeechAdaptation": True}, "description": 7},
            "environments/live.json": "{}",
            "tools/crm/crm.json": {"displayName": "crm", "connectorSpec": {"name": "c"}},
        },
    ).report
    for words in (
        "`futureSetting.level` was not imported (playbooks/Front Desk)",
        "`playbookType`",
        "`description`",
        "messages.endInteraction",
        "Code blocks",
        "The code interpreter",
        "Speech",
        "environments/live.json",
        "Connectors (tools/crm.yaml)",
    ):
        assert words in report
    assert "private-value" not in report


def test_mistakes_in_the_export_are_warnings(tmp_path):
    steps = [{"text": "Use ${TOOL: gone}, $TOOL{faq} and ${PLAYBOOK: Front Desk}. Give the $state."}]
    routes = [
        {"intent": "gone", "targetPage": "Nowhere"},
        {
            "condition": "$session.params.a = = 1",
            "triggerFulfillment": says("$sys.func.NEW(1)", webhook="lost"),
        },
    ]
    stale = {"toolUse": {"tool": "Orders API", "action": "old"}}
    imported = Imported(
        tmp_path,
        {
            DESK: {"playbookType": "ROUTINE"},
            REFUND: {"steps": steps, "outputParameterDefinitions": [parameter("state")]},
            FLOW: {"transitionRoutes": routes},
            EXAMPLE: {"actions": [stale]},
            "tools/bare/bare.json": {"displayName": "class", "openApiSpec": {}},
            "tools/old/old.json": {"openApiSpec": {"textSchema": "swagger: '2.0'"}},
        },
    )
    assert imported.release.playbooks["refund"].steps == (
        '- Use the tool "gone" (not available), ${TOOL: faq} and the playbook "Front Desk" (not available). '
        "Give the $state_value.\n"
    )
    lost, unreadable = imported.release.flows["Claim"].routes
    assert (lost.when, unreadable.when, unreadable.webhook) == ("false", "false", "lost")
    for words in (
        "`gone` is missing",
        "`Nowhere`",
        "the action `old`",
        "lacks its OpenAPI",
        "Swagger 2",
        "LOST_URL",
        "NEW",
    ):
        assert words in imported.report


def test_names_that_clash_or_cannot_be_files(tmp_path):
    names = ["Refund", "claim", "../../up", "返品", "con", "???"]
    books = {
        f"playbooks/{index}/x.json": {"displayName": name, "goal": "g"} for index, name in enumerate(names)
    }
    release = Imported(tmp_path, books).release
    assert set(release.playbooks) == {
        "front_desk",
        "Refund",
        "refund_2",
        "claim",
        "up",
        "返品",
        "con_2",
        "playbook",
    }
    assert "${PLAYBOOK: refund_2}" in release.playbooks["front_desk"].steps
    assert list(release.flows) == ["Claim_2"]


def test_a_type_follows_the_examples_that_contradict_it(tmp_path):
    declared = [parameter("cart"), parameter("urgent", "BOOLEAN"), parameter("note")]
    given = {"cart": [{"id": 1}], "urgent": "true", "note": {"note": "hi"}}
    example = {"playbookInput": {"actionParameters": given}}
    changes = {REFUND: {"inputParameterDefinitions": declared}, "playbooks/refund/examples/a.json": example}
    refund = Imported(tmp_path, changes).release.playbooks["refund"]
    assert refund.inputs["cart"].json_schema() == {"type": "array", "items": {"type": "object"}}
    assert refund.examples[0].inputs == {"cart": [{"id": 1}], "urgent": True, "note": "hi"}


def test_bound_parameters_are_trusted_unless_the_agent_sets_them(tmp_path):
    bound = "id: {type: integer, x-agent-input-parameter: customer}, s: {x-agent-input-parameter: size}"
    release = Imported(tmp_path, {SCHEMA: SPEC.replace("id: {type: string}", bound)}).release
    customer = release.agent.parameters["customer"]
    assert (customer.trusted, customer.type) == (True, "integer")
    assert release.tools["orders_api"].allow_untrusted == ["size"]


def test_a_placeholder_for_a_server_becomes_a_variable(tmp_path):
    imported = Imported(tmp_path, {SCHEMA: SPEC.replace("http://127.0.0.1:9/v1", "YOUR_URL")})
    assert imported.release.tools["orders_api"].base_url.env == "ORDERS_API_URL"
    assert "Set `ORDERS_API_URL`" in imported.report


def test_handlers(tmp_path):
    forced = {"nextActionOverride": {"playbookInvocation": {"playbook": "Front Desk"}}}
    handlers = [
        {"lifecycleHandler": {"lifecycleStage": "playbook-start", "fulfillment": says("Hello")}},
        {"eventHandler": {"event": "back", "condition": "$session.params.a = 1", "fulfillment": forced}},
    ]
    start, back = Imported(tmp_path, {REFUND: {"handlers": handlers}}).release.playbooks["refund"].handlers
    assert (start.trigger, start.say[0].text) == ("start", ["Hello"])
    assert (back.event, back.when, back.then.playbook) == ("back", "$session.params.a = 1", "front_desk")


def test_route_groups_cases_and_a_flexible_webhook(tmp_path):
    mixed = "$session.params.a = 1 AND $session.params.b = 1 OR $session.params.c = 1"
    case = {"condition": mixed, "caseContent": [{"message": {"text": {"text": ["Yes"]}}}]}
    route = {
        "triggerFulfillment": {"conditionalCases": [{"cases": [case]}]},
        "targetPage": "End Flow With Failure",
    }
    service = {
        "uri": "http://127.0.0.1:9/v1/orders/$session.params.id?full=$session.params.all",
        "webhookType": "FLEXIBLE",
        "httpMethod": "PUT",
        "requestBody": '{"n": $session.params.n, "t": "a $session.params.t"}',
        "parameterMapping": [{"key": "status", "value": "$.order.status"}],
    }
    release = Imported(
        tmp_path,
        {
            FLOW: {"transitionRouteGroups": ["Own", "All Flows"]},
            "flows/Claim/transitionRouteGroups/Own.json": {"transitionRoutes": [route]},
            "agentTransitionRouteGroups/All Flows.json": {"transitionRoutes": [{"targetFlow": "Claim"}]},
            HOOK: {"genericWebService": service},
            ORDERS: {"description": "Orders"},
        },
    ).release
    flow, hook = release.flows["Claim"], release.webhooks["claims"]
    (own,) = flow.route_groups["Own"].routes
    assert (flow.include, own.end_flow) == (["Own", "all_flows"], "FAILED")
    assert (
        own.say[0].cases[0].when
        == "$session.params.a = 1 AND ($session.params.b = 1 OR $session.params.c = 1)"
    )
    assert (hook.url, hook.flexible.path) == (
        "http://127.0.0.1:9/v1/orders",
        "/$session.params.id?full=$session.params.all",
    )
    assert hook.flexible.body == {"n": "$session.params.n", "t": "a $session.params.t"}
    assert hook.flexible.set == {"status": "$.order.status"}


def test_a_test_case_becomes_a_scenario(tmp_path):
    def turn(text, reply, **output):
        output["textResponses"] = [{"text": [reply]}]
        return {"userInput": {"input": {"text": {"text": text}}}, "virtualAgentOutput": output}

    at_size = {"currentPage": {"name": "Size", "flow": "Claim"}, "triggeredIntent": {"name": "claim.start"}}
    uses = [
        {"toolUse": {"tool": "tool-1", "action": "old", "outputActionParameters": {"200": {"days": 1}}}},
        {"playbookInvocation": {"playbook": "gone"}},
    ]
    case = {
        "testConfig": {"flow": "Claim"},
        "testCaseConversationTurns": [
            turn("broken", "Which size?", **at_size),
            turn("L", "Worded by a model"),
        ],
        "expectedTestCaseResult": {"expectedActions": uses},
    }
    assert yaml.safe_load(
        Imported(tmp_path, {"testCases/A claim.json": case}).text("tests/a_claim.yaml")
    ) == {
        "description": "Dialogflow replied:\n- Worded by a model",
        "start": "Claim",
        "tools": [{"name": "orders_api", "output": {"days": 1}}, {"name": "webhooks/claims", "output": {}}],
        "actions": [{"tool": "orders_api"}],
        "turns": [
            {
                "user": "broken",
                "expect": {
                    "reply": {"equals": ["Which size?"]},
                    "flow": "Claim",
                    "page": "Size",
                    "intent": "claim.start",
                },
            },
            {"user": "L"},
        ],
    }
