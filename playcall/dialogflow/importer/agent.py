"""The agent's settings, and the order in which its parts are converted."""

import re
from zoneinfo import available_timezones

from playcall.core.errors import BadInput
from playcall.dialogflow.importer.flows import convert_flow, convert_route_group
from playcall.dialogflow.importer.intents import convert_entity, convert_intent
from playcall.dialogflow.importer.job import FileDraft, ImportJob, Resource
from playcall.dialogflow.importer.json_objects import Json, JsonObject
from playcall.dialogflow.importer.names import NameTable, function_name, slug
from playcall.dialogflow.importer.parameters import fit_types_to_examples
from playcall.dialogflow.importer.playbooks import convert_playbook
from playcall.dialogflow.importer.report import Section
from playcall.dialogflow.importer.scenarios import convert_test_cases
from playcall.dialogflow.importer.tools import convert_tool, declare_bound_parameters
from playcall.dialogflow.importer.webhooks import convert_webhook

_OWN_FOLDER = "[^/]+/[^/]+"
_FILE_OR_FOLDER = "([^/]+/)?[^/]+"
_TYPES = {"TASK": "task", "ROUTINE": "routine"}
_BUDGETS = {"SHORT": 8192, "MEDIUM": 32_000, "LONG": 100_000}
_AGENT_ID = re.compile(rb"/agents/([0-9a-f-]{36})/")
_DEFAULT_ID = "00000000-0000-0000-0000-000000000000"


def convert_agent(job: ImportJob) -> None:
    agent = job.read("agent.json")
    if "language" in agent and "defaultLanguageCode" not in agent:
        raise BadInput(
            "This is an export of Dialogflow ES. Migrate the agent to Dialogflow CX, and export that."
        )
    job.language = agent.text("defaultLanguageCode").lower() or "en"
    # Everything is named before anything is converted, since references lead in all directions.
    playbooks = job.resources("playbooks", _OWN_FOLDER, job.playbooks)
    flows = job.resources("flows", _OWN_FOLDER, job.flows)
    tools = job.resources("tools", _OWN_FOLDER, job.tools)
    intents = job.resources("intents", _OWN_FOLDER, job.intents)
    entities = job.resources("entityTypes", _OWN_FOLDER, job.entities)
    webhooks = job.resources("webhooks", _FILE_OR_FOLDER, job.webhooks)
    groups = job.resources("agentTransitionRouteGroups", _FILE_OR_FOLDER, job.route_groups)
    cases = job.resources("testCases", _FILE_OR_FOLDER, NameTable("test", slug))
    settings = _settings(job, agent, playbooks + flows)
    job.start = settings["start"]
    job.playbook_types = {each.name: each.part.choice("playbookType", _TYPES, "task") for each in playbooks}

    _keep_agent_id(job)
    job.keep_ids("playbooks", playbooks)
    job.keep_ids("flows", flows)
    job.keep_ids("tools", [tool for tool in tools if "functionSpec" in tool.part])

    job.convert("tools", tools, convert_tool)
    job.convert("webhooks", webhooks, convert_webhook)
    job.convert("entities", entities, convert_entity)
    job.convert("intents", intents, convert_intent)
    job.convert("playbooks", playbooks, convert_playbook)
    job.convert("flows", flows, convert_flow)
    job.convert("route_groups", groups, convert_route_group)
    convert_test_cases(job, cases)
    declare_bound_parameters(job)
    fit_types_to_examples(job)
    job.drafts["agent.yaml"] = FileDraft(settings | {"parameters": job.session, "dialogflow_ids": job.ids})
    job.report_leftovers()


def _keep_agent_id(job: ImportJob) -> None:
    """An export does not say which agent it is of, but resource paths inside it often do."""
    found = {each.decode() for content in job.package.files.values() for each in _AGENT_ID.findall(content)}
    if len(found) == 1:
        job.ids[found.pop()] = "agent"
    else:
        job.needs("If you deploy several agents, add this one's id to `dialogflow_ids`, as `ID: agent`")


def _settings(job: ImportJob, agent: JsonObject, runnable: list[Resource]) -> Json:
    agent.ignore("name")
    zone = agent.text("timeZone") or "UTC"
    if zone not in available_timezones():
        job.warn(f"No time zone is named `{zone}`, so UTC is used")
        zone = "UTC"
    return {
        "name": function_name(agent.text("displayName")) or function_name(job.package.name) or "agent",
        "start": _start(job, agent, runnable),
        "description": agent.text("description").strip(),
        "language": job.language,
        "languages": list(filter(None, map(job.other_language, agent.texts("supportedLanguageCodes")))),
        "time_zone": zone,
        "model": _model(job),
    }


def _start(job: ImportJob, agent: JsonObject, runnable: list[Resource]) -> str:
    if not runnable:
        raise BadInput("The export has no playbook and no flow. Name the whole export, or export it again.")
    playbook = job.find(job.playbooks, agent.text("startPlaybook"), "conversations cannot begin there")
    flow = job.find(job.flows, agent.text("startFlow"), "conversations cannot begin there")
    default = job.playbooks.find(_DEFAULT_ID) or job.flows.find(_DEFAULT_ID)
    start = playbook or flow or default or runnable[0].name
    if bool(playbook) == bool(flow):
        job.warn(f"The export does not name one start, so conversations begin in `{start}`")
    return start


def _model(job: ImportJob) -> Json:
    """The model settings of the default language, which then apply to every language."""
    fields: Json = {}
    for language, settings in job.by_language("generativeSettings"):
        settings.ignore("languageCode", "name")
        if job.other_language(language):
            continue
        model = settings.part("llmModelSettings")
        parameters = model.part("parameters")
        if name := model.text("model"):
            job.report.add(Section.SUPPLY, f"Choose a model with `--model`. The agent ran on {name}")
        if (temperature := parameters.take("temperature", int | float)) is not None:
            fields["temperature"] = round(temperature, 3)
        if budget := parameters.choice("inputTokenLimit", _BUDGETS):
            fields["token_budget"] = budget
        # Dropped: our default is as high as Dialogflow's highest, and a model's thinking counts towards it.
        parameters.ignore("outputTokenLimit")
    return fields
