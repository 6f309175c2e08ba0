"""Test cases, as scenarios."""

from collections.abc import Iterator
from typing import Any

from playcall.dialogflow.importer.examples import convert_action
from playcall.dialogflow.importer.job import Job, Json, Resource
from playcall.dialogflow.importer.names import Names, slug
from playcall.dialogflow.importer.parts import Part
from playcall.dialogflow.importer.report import Topic
from playcall.dialogflow.importer.tools import Tools
from playcall.playbooks.definitions.flow import START_PAGE

_STALE = "a test does not expect it"


class Scenarios:
    """Built when all else is converted."""

    def __init__(self, job: Job, tools: Tools, pages: dict[str, Names]) -> None:
        self._job, self._tools, self._pages = job, tools, pages
        drafts = job.drafts.items()
        self._fixed = {text.strip() for _, draft in drafts for text in _fixed_texts(draft.fields)}
        self._webhooks = [path.removesuffix(".yaml") for path, _ in drafts if path.startswith("webhooks/")]

    def convert(self, case: Resource) -> Json:
        job, part, config = self._job, case.part, case.part.part("testConfig")
        mocks: list[Json] = []
        replies: list[str] = []
        language = part.text("languageCode")
        turns = [
            self._turn(turn, language, mocks, replies) for turn in part.parts("testCaseConversationTurns")
        ]
        if not turns:
            job.note(Topic.FAULT, "The test case has no turns, so it gets a silent one")
        page = config.text("page")
        if page and slug(page) not in ("start", "start_page"):
            job.note(Topic.UNSUPPORTED, "A test that begins on a page. It begins at the start of the flow")
        config.take("trackingParameters")
        start = job.find(job.flows, config.text("flow"), "the test begins where the agent does")
        playbook = config.text("playbookVersion") or config.text("playbook")
        if self._webhooks:
            job.report.add(
                Topic.CHANGED, "In tests/, webhooks answer nothing until you give them an `output`"
            )
        about = [config.text("useCaseDescription"), part.text("notes"), " ".join(part.texts("tags"))]
        if replies:
            job.report.add(
                Topic.CHANGED, "Tests compare only fixed messages. Other replies are in `description`"
            )
            about += ["Dialogflow replied:", *replies]
        return {
            "description": "\n".join(filter(None, about)),
            "start": start or job.find(job.playbooks, playbook, "the test begins where the agent does"),
            "actions": self._actions(part.part("expectedTestCaseResult"), mocks),
            "tools": [*mocks, *({"name": name, "output": {}} for name in self._webhooks)],
            "turns": turns or [{}],
        }

    def _turn(self, turn: Part, language: str, mocks: list[Json], replies: list[str]) -> Json:
        job, given, expected = self._job, turn.part("userInput"), turn.part("expectations")
        query, output = given.part("input"), turn.part("virtualAgentOutput")
        given.take("isWebhookEnabled")
        output.take("diagnosticInfo")
        event, text = query.part("event").text("event"), query.part("text").text("text").strip()
        said = [text.strip() for each in output.parts("textResponses") for text in each.texts("text")]
        replies += [f"- {' '.join(text.split())}" for text in said if text and text not in self._fixed]
        fixed = [text for text in said if text in self._fixed]
        flow = _named(output.part("currentFlow")) or output.part("currentPage").text("flow")
        output.part("currentPage").take("flow")
        expect = {
            "actions": self._actions(expected, mocks),
            "reply": {"equals" if fixed == said else "contains": fixed} if fixed else None,
            "intent": job.find(job.intents, _named(output.part("triggeredIntent")), _STALE),
            "parameters": output.pairs("sessionParameters") | expected.pairs("expectedSessionParameters"),
        }
        return {
            **({"event": {"name": event}} if event else {"user": text}),
            "language": job.other_language(query.text("languageCode") or language),
            "parameters": given.pairs("injectedParameters"),
            "expect": expect
            | self._position(job.find(job.flows, flow, _STALE), _named(output.part("currentPage"))),
        }

    def _position(self, flow: str, page: str) -> Json:
        if not flow or slug(page).startswith(("end_session", "end_flow")):
            return {}
        at_start = slug(page) in ("start", "start_page")
        return {
            "flow": flow,
            "page": START_PAGE if at_start else self._job.find(self._pages[flow], page, _STALE),
        }

    def _actions(self, holder: Part, mocks: list[Json]) -> list[Json]:
        """A model words its arguments anew each time, so only the call is expected."""
        job, expected = self._job, []
        for action in holder.parts("expectedActions"):
            job.report.add(
                Topic.CHANGED, "Tests expect calls of tools, playbooks and flows, with any arguments"
            )
            for kind, use in (convert_action(job, self._tools, action) or {}).items():
                if kind not in job.callable or not job.callable[kind].has(use["name"]):
                    continue
                call = {"name": use["name"]}
                if kind == "tool":
                    call["action"] = use["action"] if self._tools.offers(use["name"], use["action"]) else ""
                    mocks.append(call | {"output": {} if use["output"] is None else use["output"]})
                expected.append({kind: call})
        return expected


def _named(part: Part) -> str:
    name, display_name = part.text("name"), part.text("displayName")
    return display_name or name


def _fixed_texts(value: Any) -> Iterator[str]:
    """The messages that have no variants."""
    if isinstance(value, dict):
        yield from (each["text"][0] for each in value.get("say", ()) if len(_variants(each)) == 1)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _fixed_texts(item)


def _variants(message: Any) -> list[str]:
    return message.get("text", []) if isinstance(message, dict) else []
