"""One import in progress: the export's files, the names given so far, and what is to be written."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

from playcall.dialogflow.importer.credentials import CredentialFilter
from playcall.dialogflow.importer.json_objects import Json, JsonObject, leftovers, parse_file
from playcall.dialogflow.importer.names import NameTable, callable_name, file_name, function_name
from playcall.dialogflow.importer.package import Package
from playcall.dialogflow.importer.report import ImportReport, Section


@dataclass
class Resource:
    """A playbook, flow, tool or other named thing in the export."""

    name: str
    """Its name in the agent folder."""
    display_name: str
    id: str
    file: str
    part: JsonObject

    @property
    def folder(self) -> str:
        return self.file.rpartition("/")[0]


class FileDraft(NamedTuple):
    fields: Json
    origin: Resource | None = None


class ToolAction(NamedTuple):
    """What examples and test cases need to know about an action."""

    name: str
    arguments: Sequence[str] = ()
    hidden: Container[str] = ()
    """The arguments that the session or a credential fills, each as `skeleton` spells it."""


class ImportJob:
    def __init__(self, package: Package) -> None:
        self.package = package
        self.report = ImportReport()
        self.credentials = CredentialFilter(self.report)
        self.drafts: dict[str, FileDraft] = {}
        """Definitions, by path in the agent folder."""
        self.texts: dict[str, str] = {}
        """The other files."""
        self.place = "agent.yaml"
        """What is being converted, for the report."""
        self.language = "en"
        self.session: dict[str, Json] = {}
        """The session parameters to declare."""
        self.written: set[str] = set()
        """In lower case, the session parameters that the agent itself sets."""
        self.ids: dict[str, str] = {}
        """The Dialogflow ids that a client or webhook may have in its code, each with what it names."""
        self.actions: dict[str, dict[str, ToolAction]] = {}
        """The actions of each OpenAPI tool, under every name that an export may call them."""
        self.bound: dict[str, dict[str, str]] = {}
        """For each tool, the session parameters that fill its arguments, with their types."""
        self.redacted: set[str] = set()
        """The entity types whose values are sensitive."""
        self.pages: dict[str, NameTable] = {}
        """The pages of each flow."""
        self.start = ""
        self.playbook_types: dict[str, str] = {}
        self._unread = set(package.files)
        self._parts: dict[str, JsonObject] = {}
        self._folders: dict[str, list[str]] = {}
        for file in package.files:
            steps = file.split("/")
            for depth in range(len(steps)):
                self._folders.setdefault("/".join(steps[:depth]), []).append(file)
        runnable: set[str] = set()
        self.playbooks = NameTable("playbook", callable_name, runnable)
        self.flows = NameTable("flow", callable_name, runnable)
        self.tools = NameTable("tool", function_name)
        self.callable = {"tool": self.tools, "playbook": self.playbooks, "flow": self.flows}
        self.webhooks = NameTable("webhook", function_name)
        self.intents = NameTable("intent", file_name)
        self.entities = NameTable("entity type", file_name)
        self.route_groups = NameTable("route group", callable_name)

    def files(self, folder: str, pattern: str) -> list[str]:
        """The files under a folder that are not yet read, and whose path from there fits."""
        inside = (file for file in self._folders.get(folder, ()) if file in self._unread)
        return [file for file in inside if re.fullmatch(pattern, file.removeprefix(f"{folder}/"))]

    def content(self, file: str) -> bytes:
        self._unread.discard(file)
        return self.package.files[file]

    def read(self, file: str) -> JsonObject:
        part = self._parts[file] = parse_file(unquote(file), self.content(file))
        self.credentials.hide_named(part.data)
        return part

    def resources(self, folder: str, pattern: str, names: NameTable) -> list[Resource]:
        found = []
        for file in self.files(folder, pattern + r"\.json"):
            part, stem = self.read(file), unquote(file.rpartition("/")[2].removesuffix(".json"))
            display_name = unicodedata.normalize("NFC", part.text("displayName").strip() or stem)
            identifier = last_step(part.text("name"))
            name = names.add(self.credentials.scrub(display_name), identifier)
            found.append(Resource(name, display_name, identifier, file, part))
        return found

    def convert(self, folder: str, resources: list[Resource], how: Callable[[Self, Resource], Json]) -> None:
        outer = self.place
        for resource in resources:
            path = self.place = f"{folder}/{resource.name}.yaml"
            self.drafts[path] = FileDraft(how(self, resource), resource)
        self.place = outer

    def by_language(self, folder: str) -> Iterator[tuple[str, JsonObject]]:
        for file in self.files(folder, r"[^/]+\.json"):
            yield file.rpartition("/")[2].removesuffix(".json").lower(), self.read(file)

    def other_language(self, tag: str) -> str:
        """Empty for the agent's default language."""
        return "" if tag.lower() == self.language else tag.lower()

    def warn(self, message: str) -> None:
        self.report.add(Section.WARNING, message, self.place)

    def differs(self, message: str, place: str | None = None) -> None:
        self.report.add(Section.CHANGED, message, self.place if place is None else place)

    def needs(self, message: str) -> None:
        self.report.add(Section.SUPPLY, message, self.place)

    def unsupported(self, message: str) -> None:
        self.report.add(Section.UNSUPPORTED, message, self.place)

    def find(self, names: NameTable, reference: str, consequence: str) -> str:
        """The name that a reference leads to. If there is none, the report says so and this is empty."""
        name = reference and names.find(reference)
        if name is None:
            self.warn(f"The {names.kind} `{last_step(reference)}` is missing, so {consequence}")
        return name or ""

    def has_action(self, tool: str, action: str) -> bool:
        """Any name will do for a tool that is not OpenAPI, since it has only one action."""
        return tool not in self.actions or action in self.actions[tool]

    def keep_ids(self, folder: str, resources: list[Resource]) -> None:
        """The first playbook and the first flow share an id, so the flow's goes under `flows/ID`."""
        for each in resources:
            if each.id:
                self.ids[f"{folder}/{each.id}" if each.id in self.ids else each.id] = f"{folder}/{each.name}"

    def declare(self, name: str, **fields: Any) -> None:
        self.session[name] = fields | self.session.get(name, {})

    def report_leftovers(self) -> None:
        for file, part in self._parts.items():
            self.report.add_leftovers(leftovers(part.data), _label(file))
        for file in sorted(self._unread):
            if file.startswith("generators/"):
                self.report.add_leftovers(["generators"], _label("/".join(file.split("/")[:2])))
            else:
                self.report.add(Section.UNSUPPORTED, "Files that were not read", unquote(file))


def last_step(reference: str) -> str:
    return reference.rpartition("/")[2] if reference.startswith("projects/") else reference


def _label(file: str) -> str:
    """A file of the export, without the repeated name: `tools/x/x.json` is `tools/x`."""
    folder, _, name = file.rpartition("/")
    return unquote(folder if folder.endswith("/" + name.removesuffix(".json")) else file)
