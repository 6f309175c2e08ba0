"""Flows: their pages, routes, forms and route groups."""

import json

from playcall.dialogflow.importer.intents import convert_slot
from playcall.dialogflow.importer.job import FileDraft, ImportJob, Resource, last_step
from playcall.dialogflow.importer.json_objects import Json, JsonObject
from playcall.dialogflow.importer.names import NameTable, slug
from playcall.dialogflow.importer.parameters import signature
from playcall.dialogflow.importer.responses import FOUND, NEVER, condition, response
from playcall.dialogflow.importer.tools import add_data_store
from playcall.playbooks.definitions.flow import SPECIAL_PAGES, START_PAGE

_SYMBOLS: dict[str, Json] = {
    "start": {"page": START_PAGE},
    **{page.lower(): {"page": page} for page in SPECIAL_PAGES},
    "end_session": {"end_session": True},
    "end_flow": {"end_flow": "OK"},
    "end_flow_with_cancellation": {"end_flow": "CANCELLED"},
    "end_flow_with_failure": {"end_flow": "FAILED"},
    "end_flow_with_human_escalation": {"end_flow": "ESCALATED"},
}
_NO_MATCH = "sys.no-match-default"
_USUAL_THRESHOLD = 0.3
_GOES_NOWHERE = "the route to it stays on its page"


def convert_flow(job: ImportJob, flow: Resource) -> Json:
    part = flow.part
    page_names = job.pages[flow.name] = NameTable("page", str, {page.casefold() for page in SPECIAL_PAGES})
    converter = _PageConverter(job, page_names)
    groups = job.resources(flow.folder, "transitionRouteGroups/[^/]+", converter.groups)
    pages = job.resources(flow.folder, "[^/]+/[^/]+", page_names)
    if any(path.startswith("webhooks/") for path in job.drafts):
        job.keep_ids(f"flows/{flow.name}/pages", pages)
    threshold = part.part("nluSettings").take("classificationThreshold", int | float)
    if threshold and round(threshold, 2) != _USUAL_THRESHOLD:
        job.differs(f"The threshold {threshold:.2f} is on Google's scale, so the default is used")
    fields: Json = converter.page(part, flow.display_name) | signature(job, part)
    fields["route_groups"] = {group.name: {"routes": converter.routes(group.part)} for group in groups}
    fields["pages"] = {page.name: converter.page(page.part, page.display_name) for page in pages}
    if first := job.find(page_names, part.text("startPage"), "the flow begins on its start page"):
        fields["routes"].append({"page": first})
    fields["pages"] = _in_order_of_visit(fields)
    # Dialogflow gives a flow its inputs as `$flow.NAME`.
    text, entry = json.dumps(fields, ensure_ascii=False).lower(), fields["entry"]
    local = (name for name in fields["inputs"] if f"$flow.{name.lower()}" in text)
    entry["set"] = {f"$flow.{name}": f"$session.params.{name}" for name in local} | entry["set"]
    return fields


def convert_route_group(job: ImportJob, group: Resource) -> Json:
    """A route group of the agent, which has no pages to go to."""
    return {"routes": _PageConverter(job, NameTable("page", str)).routes(group.part)}


class _PageConverter:
    """Converts the pages and routes of one flow, whose page and route group names it knows."""

    def __init__(self, job: ImportJob, pages: NameTable) -> None:
        self._job, self._pages = job, pages
        self.groups = NameTable("route group", str)

    def routes(self, part: JsonObject) -> list[Json]:
        return [self._route(route) for route in part.parts("transitionRoutes")]

    def page(self, part: JsonObject, title: str) -> Json:
        job = self._job
        groups = (
            self.groups.find(each) or job.find(job.route_groups, each, "its routes are not tried")
            for each in part.texts("transitionRouteGroups")
        )
        fields: Json = {
            "description": part.text("description").strip(),
            "entry": self._fulfillment(part.part("entryFulfillment")),
            "form": dict(map(self._field, part.part("form").parts("parameters"))),
            "routes": self.routes(part),
            "include": list(filter(None, groups)),
            "events": self._events(part.parts("eventHandlers")),
        }
        knowledge = part.part("knowledgeConnectorSettings")
        if knowledge.flag("enabled") and knowledge.parts("dataStoreConnections"):
            tool = add_data_store(job, f"{title} knowledge", knowledge)
            answer = response(job, knowledge.part("triggerFulfillment"))["say"]
            fields["events"][_NO_MATCH] = _searching(tool, answer, fields["events"].get(_NO_MATCH, {}))
            job.differs("The data store is searched when no intent matches, and a passage is said")
        return fields

    def _field(self, part: JsonObject) -> tuple[str, Json]:
        name, behaviour = part.text("displayName"), part.part("fillBehavior")
        return name, convert_slot(self._job, name, part) | {
            "required": part.flag("required"),
            "default": part.take("defaultValue"),
            "ask": self._fulfillment(behaviour.part("initialPromptFulfillment")),
            "events": self._events(behaviour.parts("repromptEventHandlers")),
        }

    def _events(self, handlers: list[JsonObject]) -> dict[str, Json]:
        events: dict[str, Json] = {}
        for handler in handlers:
            event, transition = handler.text("event"), self._transition(handler)
            if events.setdefault(event, transition) is not transition:
                self._job.warn(f"`{event}` has two handlers in one place, and only the first is kept")
        return events

    def _route(self, route: JsonObject) -> Json:
        job, written = self._job, route.text("intent")
        intent = job.find(job.intents, written, "its route is never taken")
        when = condition(job, route.text("condition"))
        return self._transition(route) | {"intent": intent, "when": NEVER if written and not intent else when}

    def _transition(self, part: JsonObject) -> Json:
        job = self._job
        fields = self._fulfillment(part.part("triggerFulfillment"))
        fields["description"] = part.text("description")
        if page := part.text("targetPage"):
            part.ignore("targetFlow")  # Beside a page, it can only name the page's own flow.
            symbol = None if self._pages.find(page) else _SYMBOLS.get(slug(last_step(page)))
            return fields | (symbol or {"page": job.find(self._pages, page, _GOES_NOWHERE)})
        if flow := part.text("targetFlow"):
            return fields | {"flow": job.find(job.flows, flow, _GOES_NOWHERE)}
        return fields | {"playbook": job.find(job.playbooks, part.text("targetPlaybook"), _GOES_NOWHERE)}

    def _fulfillment(self, part: JsonObject) -> Json:
        job = self._job
        fields = response(job, part)
        fields |= {"webhook": self._webhook(part.text("webhook")), "tag": part.text("tag")}
        if "handoff" in fields:
            job.differs("A live-agent handoff puts the conversation in a queue, and the bot stops")
        store = job.find(job.tools, part.part("dataStore").text("dataStoreTool"), "it is not searched")
        return _searching(store, [], fields) if store else fields

    def _webhook(self, reference: str) -> str:
        """A missing webhook gets a placeholder, since the route would otherwise claim success without it."""
        job = self._job
        name = job.find(job.webhooks, reference, "it needs a URL")
        if reference and not name:
            name = job.webhooks.add(last_step(reference))
            url = job.credentials.setting(name, "URL", "the URL")
            job.drafts[f"webhooks/{name}.yaml"] = FileDraft({"url": url})
        return name


def _in_order_of_visit(flow: Json) -> Json:
    """The pages in the order in which a conversation reaches them, which reads better than alphabetical."""
    pages: Json = {}
    visited = [flow]
    for page in visited:
        for transition in (*page["routes"], *page["events"].values()):
            if (name := transition.get("page")) in flow["pages"] and name not in pages:
                pages[name] = flow["pages"][name]
                visited.append(pages[name])
    return pages | dict(flow["pages"])


def _searching(tool: str, answer: list[Json], fulfillment: Json) -> Json:
    """A fulfillment that says what a search finds, or else its own messages."""
    said = fulfillment.get("say", [])
    quoting = [each for each in said if FOUND in str(each)]
    found = {"when": f'{FOUND}.answer != ""', "say": answer or quoting or [f"{FOUND}.answer"]}
    otherwise = [each for each in said if each not in quoting]
    return fulfillment | {
        "tool": {"name": tool, "input": {"query": "$last-user-utterance"}, "result": FOUND},
        "say": [{"cases": [found, *([{"say": otherwise}] if otherwise else [])]}],
    }
