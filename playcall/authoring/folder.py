"""Reads an agent folder into a release, and finds all that is wrong with it in one pass."""

import os
from pathlib import Path
from typing import Any

from playcall.authoring.argument_types import type_arguments
from playcall.authoring.checks.context import CheckContext
from playcall.authoring.checks.payloads import ExamplePayloads
from playcall.authoring.checks.run import check_release
from playcall.authoring.examples import ExampleDraft, finish_examples
from playcall.authoring.findings import CheckReport, Finding, InvalidAgent
from playcall.authoring.kinds import KINDS
from playcall.authoring.layout import FOLDERS, FolderLayout
from playcall.authoring.model_names import check_model_names
from playcall.authoring.tool_files import defines_tool, describes_api, top_keys, unused_description
from playcall.authoring.validation import read_value, validate
from playcall.authoring.yaml_reader import YamlDocument, YamlNode
from playcall.authoring.yaml_types import UNREADABLE_TEXT
from playcall.core.errors import DefinitionError, SetupError
from playcall.playbooks.definitions.agent import Agent
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.flows.webhooks import webhook_action
from playcall.playbooks.problem import Keys, Problem, shorten
from playcall.playbooks.release import Action, Release, release_id
from playcall.tools.paths import read_inside
from playcall.tools.registry import describe_tool, files_of

MAX_RELEASE_BYTES = 256 * 2**20
_TOOLS_ARE_SMALL = 2**16


def build_release(folder: Path) -> Release:
    """Raises `InvalidAgent`, which lists the errors."""
    report = read_agent(folder)
    if report.release is None:
        raise InvalidAgent(str(folder), report.errors)
    return report.release


def read_agent(folder: Path) -> CheckReport:
    return _Reader(folder).read()


class _Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._layout = FolderLayout(folder)
        self._findings: list[Finding] = []
        self._files: dict[str, bytes] = {}
        self._room = MAX_RELEASE_BYTES
        self._documents: dict[str, YamlDocument] = {}
        self._origins: dict[Keys, tuple[YamlDocument, Keys]] = {}
        """Where each part of the release is written, by its path in the release."""
        self._unread: set[tuple[str, str]] = set()
        self._drafts: dict[str, list[ExampleDraft]] = {}
        self._actions: dict[str, dict[str, Action]] = {}
        self._bound: dict[str, frozenset[str]] = {}

    def read(self) -> CheckReport:
        if (file := self._layout.named("").get("agent")) is None:
            return CheckReport((_no_agent(self._folder),), None)
        agent = self._definition(("agent",), self._document(file), Agent)
        definitions = {folder: self._definitions(folder) for folder in FOLDERS}
        for name, webhook in definitions["webhooks"].items():
            action = webhook_action(name, webhook)
            self._actions[action.tool] = {action.name: action}
        draft = Release(
            id=release_id(self._files),
            agent=agent or Agent(name="unread", start=""),
            actions=self._actions,
            files=self._files,
            **definitions,
        )
        release = self._with_examples(draft)
        type_arguments(release, self._node_at)
        context = CheckContext(release, frozenset(self._unread), self._bound)
        self._findings += map(self._locate, check_release(context))
        self._findings += map(self._locate, check_model_names(release))
        self._findings += self._layout.orphans({*self._files, *self._documents})
        self._findings += self._layout.findings
        for document in self._documents.values():
            self._findings += document.findings
        failed = any(finding.severity == "error" for finding in self._findings)
        assert failed or not self._unread, "a definition is left out of a release only with an error"
        own = [found for found in self._findings if UNREADABLE_TEXT not in found.message]
        causes = dict.fromkeys(own if any(found.severity == "error" for found in own) else self._findings)
        findings = sorted(causes, key=lambda found: (found.file, found.line))
        return CheckReport(tuple(findings), None if failed else release)

    def _definitions(self, folder: str) -> dict[str, Any]:
        files = self._layout.named(folder)
        if folder == "tools":
            return self._tools(files)
        read = {name: self._folder_file(folder, name, self._document(file)) for name, file in files.items()}
        return {name: definition for name, definition in read.items() if definition is not None}

    def _folder_file(self, folder: str, name: str, document: YamlDocument) -> Any:
        """In tools/ and channels/, a key of the file selects its model, which another package may define."""
        if (kinds := KINDS.get(folder)) is None:
            return self._definition((folder, name), document, FOLDERS[folder])
        try:
            definition = self._definition((folder, name), document, kinds.model_for(top_keys(document)))
        except SetupError as error:
            self._unread.add((folder, name))
            document.report(1, str(error), "")
            return None
        return definition and kinds.stored(definition)

    def _definition(self, at: tuple[str, ...], document: YamlDocument, model: Any) -> Any:
        self._origins[at] = document, ()
        value = read_value(document, model)
        if at[0] == "playbooks":
            self._read_examples(at[1], document, value)
        definition = None if value is None else validate(document, model, value)
        if definition is None or document.findings:
            self._unread.add((at[0], at[-1]))
        return definition

    def _read_examples(self, playbook: str, document: YamlDocument, value: Any) -> None:
        """Takes inline examples out of `value`, so that a fault in one hides no fault elsewhere."""
        inline = isinstance(value, dict) and isinstance(value.get("examples"), list)
        sources: list[tuple[YamlDocument, Keys, Any, str]] = [
            (document, ("examples", index), each, f"example {index + 1}")
            for index, each in enumerate(value.pop("examples") if inline else ())
        ]
        for name, file in self._layout.named(f"playbooks/{playbook}").items():
            own = self._document(file)
            sources.append((own, (), read_value(own, Example), name))
        drafts = self._drafts[playbook] = []
        for source, at, each, name in sources:
            if source.root and (example := validate(source, Example, each, at)):
                self._origins["playbooks", playbook, "examples", len(drafts)] = source, at
                drafts.append(ExampleDraft(example, source, at, name))
            if source.findings:
                self._unread.add(("playbooks", playbook))

    def _tools(self, files: dict[str, str]) -> dict[str, Any]:
        """Beside the tools may lie OpenAPI descriptions, and other YAML files that tools use."""
        tools: dict[str, Any] = {}
        used: set[str] = set()
        others: dict[str, YamlDocument] = {}

        def add(name: str, document: YamlDocument) -> None:
            if tool := self._folder_file("tools", name, document):
                tools[name] = tool
                used.update(self._describe(name, tool))

        # Large files come last, by when a tool has used them and they need no parsing here.
        for name, file in sorted(files.items(), key=lambda item: self._is_large(item[1])):
            if file in used and self._is_large(file):
                continue
            if defines_tool(document := self._document(file)):
                add(name, document)
            else:
                others[name] = document
        for name, document in others.items():
            if document.file in used:
                del self._documents[document.file]
            elif describes_api(document):
                del self._files[document.file], self._documents[document.file]
                self._findings.append(unused_description(document))
            else:
                add(name, document)
        return dict(sorted(tools.items()))

    def _is_large(self, file: str) -> bool:
        path = self._folder / file
        return path.is_file() and path.stat().st_size > _TOOLS_ARE_SMALL

    def _describe(self, name: str, tool: Any) -> list[str]:
        """Finds the tool's actions, and returns the files that it uses."""
        used: list[str] = []
        try:
            used = files_of(name, tool, self._folder)
            description = describe_tool(name, tool, {file: self._load(file) for file in used})
        except (DefinitionError, OSError) as fault:
            self._unread.add(("tools", name))
            error = _unreadable(fault) if isinstance(fault, OSError) else fault
            problems = [Problem.of(error, "error", ("tools", name))]
        else:
            self._actions[name] = {action.name: action for action in description.actions}
            self._bound[name] = description.trusted
            problems = [Problem.of(each, "warning", ("tools", name)) for each in description.warnings]
        self._findings += map(self._locate, problems)
        return used

    def _document(self, file: str) -> YamlDocument:
        document = self._documents[file] = YamlDocument(file)
        try:
            document.parse(self._load(file))
        except DefinitionError as error:
            problem = Problem.of(error, "error", ())
            document.report(1, problem.message, problem.mend)
        return document

    def _load(self, file: str) -> bytes:
        """Reads a file once, so that the release holds the very bytes that were checked."""
        if file in self._files:
            return self._files[file]
        if any(part.startswith(".") for part in file.split("/")):
            raise DefinitionError(f"{file} is hidden, and a release holds no hidden files.", mend="Move it.")
        if os.fsencode(file).decode(errors="replace") != file:
            raise DefinitionError(f"The name of {file!a} is not UTF-8.", mend="Rename it.")
        try:
            data = read_inside(self._folder, file, ())
        except OSError as error:
            raise _unreadable(error) from error
        if len(data) > self._room:
            message = f"With {file}, the agent's files are larger than {MAX_RELEASE_BYTES // 2**20} MB."
            raise DefinitionError(message, mend="Leave some out.")
        self._room -= len(data)
        self._files[file] = data
        return data

    def _with_examples(self, release: Release) -> Release:
        payloads = ExamplePayloads(release)
        playbooks = {
            name: playbook.model_copy(
                update={"examples": finish_examples(name, self._drafts[name], payloads)}
            )
            for name, playbook in release.playbooks.items()
        }
        return release.model_copy(update={"playbooks": playbooks})

    def _origin(self, at: Keys) -> tuple[YamlDocument, Keys]:
        """The file and the path inside it, for a path in the release."""
        size = next((size for size in (4, 2, 1) if at[:size] in self._origins), 0)
        document, prefix = self._origins[at[:size] or ("agent",)]
        return document, prefix + at[size:]

    def _node_at(self, at: Keys) -> YamlNode | None:
        document, keys = self._origin(at)
        return document.find(keys)

    def _locate(self, problem: Problem) -> Finding:
        document, keys = self._origin(problem.at)
        line = document.line_of(keys, problem.quote)
        return Finding(problem.severity, document.file, line, problem.message, problem.mend)


def _unreadable(error: OSError) -> DefinitionError:
    return DefinitionError(
        f"{shorten(Path(error.filename or 'A file').name)} cannot be read: {error.strerror}."
    )


def _no_agent(folder: Path) -> Finding:
    if not folder.exists():
        message, mend = f"{folder} does not exist.", f"Start an agent with `playcall init {folder}`."
    elif not folder.is_dir():
        message, mend = f"{folder} is a file.", "Name the folder that holds agent.yaml."
    else:
        message = f"{folder} has no agent.yaml."
        nearby = sorted([*folder.glob("*/agent.y*ml"), *folder.resolve().parent.glob("agent.y*ml")])
        mend = f"Did you mean {nearby[0].parent}?" if nearby else f"Start one with `playcall init {folder}`."
    return Finding("error", "agent.yaml", 1, message, mend)
