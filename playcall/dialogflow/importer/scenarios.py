"""Test cases, as scenarios."""

from collections.abc import Iterator
from functools import partial

from playcall.dialogflow.importer.examples import convert_action
from playcall.dialogflow.importer.job import ImportJob, Resource
from playcall.dialogflow.importer.json_objects import Json, JsonObject
from playcall.dialogflow.importer.names import slug
from playcall.playbooks.definitions.flow import START_PAGE
from playcall.playbooks.tree import walk

_START = ("start", "start_page")
_STALE = "a test does not expect it"


def convert_test_cases(job: ImportJob, cases: list[Resource]) -> None:
    """Runs after everything else is converted, since it needs the agent's fixed messages and webhooks."""
    fixed = {text.strip() for draft in job.drafts.values() for text in _fixed_texts(draft.fields)}
    webhooks = [path.removesuffix(".yaml") for path in job.drafts if path.startswith("webhooks/")]
    job.convert("tests", cases, partial(_scenario, fixed=fixed, webhooks=webhooks))


def _scenario(job: ImportJob, case: Resource, fixed: set[str], webhooks: list[str]) -> Json:
    part, config = case.part, case.part.part("testConfig")
    mocks: list[Json] = []
    replies: list[str] = []
    language = part.text("languageCode")
    recorded = part.parts("testCaseConversationTurns")
    turns = [_turn(job, turn, language, fixed, mocks, replies) for turn in recorded]
    if not turns:
        job.warn("The test case has no turns, so it gets a silent one")
    page = config.text("page")
    if page and slug(page) not in _START:
        job.unsupported("A test that begins on a page. It begins at the start of the flow")
    config.ignore("trackingParameters")
    start = job.find(job.flows, config.text("flow"), "the test begins where the agent does")
    playbook = config.text("playbookVersion") or config.text("playbook")
    if webhooks:
        job.differs("In tests/, webhooks answer nothing until you give them an `output`", place="")
    about = [config.text("useCaseDescription"), part.text("notes"), " ".join(part.texts("tags"))]
    if replies:
        job.differs("Tests compare only fixed messages. Other replies are in `description`", place="")
        about += ["Dialogflow replied:", *replies]
    return {
        "description": "\n".join(filter(None, about)),
        "start": start or job.find(job.playbooks, playbook, "the test begins where the agent does"),
        "actions": _actions(job, part.part("expectedTestCaseResult"), mocks),
        "tools": [*mocks, *({"name": name, "output": {}} for name in webhooks)],
        "turns": turns or [{}],
    }


def _turn(
    job: ImportJob, turn: JsonObject, language: str, fixed: set[str], mocks: list[Json], replies: list[str]
) -> Json:
    given, expected = turn.part("userInput"), turn.part("expectations")
    query, output = given.part("input"), turn.part("virtualAgentOutput")
    given.ignore("isWebhookEnabled")
    output.ignore("diagnosticInfo")
    event, text = query.part("event").text("event"), query.part("text").text("text").strip()
    said = [text.strip() for each in output.parts("textResponses") for text in each.texts("text")]
    replies += [f"- {' '.join(text.split())}" for text in said if text and text not in fixed]
    known = [text for text in said if text in fixed]
    page = output.part("currentPage")
    flow = _named(output.part("currentFlow")) or page.text("flow")
    page.ignore("flow")
    expect = {
        "actions": _actions(job, expected, mocks),
        "reply": {"equals" if known == said else "contains": known} if known else None,
        "intent": job.find(job.intents, _named(output.part("triggeredIntent")), _STALE),
        "parameters": output.pairs("sessionParameters") | expected.pairs("expectedSessionParameters"),
    }
    return {
        **({"event": {"name": event}} if event else {"user": text}),
        "language": job.other_language(query.text("languageCode") or language),
        "parameters": given.pairs("injectedParameters"),
        "expect": expect | _position(job, job.find(job.flows, flow, _STALE), _named(page)),
    }


def _position(job: ImportJob, flow: str, page: str) -> Json:
    if not flow or slug(page).startswith(("end_session", "end_flow")):
        return {}
    name = START_PAGE if slug(page) in _START else job.find(job.pages[flow], page, _STALE)
    return {"flow": flow, "page": name}


def _actions(job: ImportJob, part: JsonObject, mocks: list[Json]) -> list[Json]:
    """Expects the calls but not their arguments, which a model words differently each time."""
    expected = []
    for action in part.parts("expectedActions"):
        job.differs("Tests expect calls of tools, playbooks and flows, with any arguments", place="")
        for kind, use in (convert_action(job, action) or {}).items():
            if kind not in job.callable or not job.callable[kind].has(use["name"]):
                continue
            call = {"name": use["name"]}
            if kind == "tool":
                call["action"] = use["action"] if job.has_action(use["name"], use["action"]) else ""
                mocks.append(call | {"output": {} if use["output"] is None else use["output"]})
            expected.append({kind: call})
    return expected


def _named(part: JsonObject) -> str:
    name, display_name = part.text("name"), part.text("displayName")
    return display_name or name


def _fixed_texts(fields: Json) -> Iterator[str]:
    """The messages that have no variants."""
    for at, message in walk(fields):
        if at[-2:-1] == ("say",) and isinstance(message, dict) and len(message.get("text", ())) == 1:
            yield message["text"][0]
