"""Imports an export into a new agent folder: all of it, or nothing."""

import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from playcall.authoring.folder import read_agent
from playcall.authoring.schemas import MODELS, SCHEMA_FOLDER, adapter, editor_schemas
from playcall.authoring.yaml_writer import to_yaml
from playcall.core.errors import BadInput, Conflict, SetupError
from playcall.dialogflow.importer.agent import convert_agent
from playcall.dialogflow.importer.credentials import TAKEN_OUT
from playcall.dialogflow.importer.job import ImportJob
from playcall.dialogflow.importer.package import read_package
from playcall.dialogflow.importer.report import REPORT, Section

_COUNTED = {
    "playbooks": "playbook",
    "examples": "example",
    "tools": "tool",
    "flows": "flow",
    "route_groups": "route group",
    "intents": "intent",
    "entities": "entity type",
    "webhooks": "webhook",
    "tests": "test",
}


class ImportResult(NamedTuple):
    report: str
    """As saved in the folder, but with long lists cut."""
    runs: bool
    """Whether the folder passes `check`."""


def import_agent(export: Path, folder: Path) -> ImportResult:
    _require_empty(folder)
    job = ImportJob(read_package(export))
    convert_agent(job)
    texts = _texts(job)
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".importing-", dir=folder) as name:
            imported = _stage(job, texts, Path(name))
            _move(Path(name), folder)
    except BaseException as error:
        for path in made:
            if path.is_dir() and not any(path.iterdir()):
                path.rmdir()
        if isinstance(error, UnicodeEncodeError):
            raise SetupError("The locale cannot spell this agent's file names. Set PYTHONUTF8=1.") from error
        if isinstance(error, OSError):
            message = f"{folder} cannot be written: {error.strerror}. Nothing was imported."
            raise SetupError(message) from error
        raise
    return imported


def _require_empty(folder: Path) -> None:
    """A new git repository counts as empty."""
    try:
        empty = folder.is_dir() and all(each.name == ".git" for each in folder.iterdir())
        taken = folder.exists() and not empty
    except OSError as error:
        raise SetupError(f"{folder} cannot be read: {error.strerror}.") from error
    if taken:
        raise Conflict(f"{folder} exists and is not an empty folder, so nothing was written. Choose another.")


def _kind(path: str) -> str:
    return "examples" if path.count("/") == 2 else path.removesuffix(".yaml").partition("/")[0]


def _texts(job: ImportJob) -> dict[str, str]:
    def scrubbed(value: Any, path: str) -> Any:
        if (clean := job.credentials.scrub(value)) != value:
            job.report.add(Section.SUPPLY, TAKEN_OUT, path)
        return clean

    texts = {path: scrubbed(text, path) for path, text in job.texts.items()}
    for path, (fields, origin) in job.drafts.items():
        kind = _kind(path)
        try:
            definition = adapter(MODELS[kind]).validate_python(scrubbed(fields, path))
        except ValidationError as error:
            first, file = error.errors()[0], origin.file if origin else path
            message = f"{file} cannot be imported: {'.'.join(map(str, first['loc']))}: {first['msg']}."
            raise BadInput(job.credentials.scrub(message)) from None
        comment = ""
        if origin and kind != "examples" and origin.display_name != origin.name:
            comment = job.credentials.scrub(f"In Dialogflow: {origin.display_name}")
        schema = f"{'../' * path.count('/')}{SCHEMA_FOLDER}/{kind}.json"
        texts[path] = to_yaml(definition, schema=schema, comment=comment)
    return texts | editor_schemas()


def _stage(job: ImportJob, texts: dict[str, str], stage: Path) -> ImportResult:
    for path, text in texts.items():
        (stage / path).parent.mkdir(parents=True, exist_ok=True)
        with (stage / path).open("x", encoding="utf-8", newline="\n") as file:
            file.write(text)
    checked = read_agent(stage)
    for error in checked.errors:
        message = f"{error.message} {error.mend}".rstrip(". ")
        job.report.add(Section.ERROR, message, f"{error.file}:{error.line}")
    counts = Counter(map(_kind, job.drafts))
    title = f"Import of {job.drafts['agent.yaml'].fields['name']} from Dialogflow CX"
    opening = ", ".join(_count(counts[kind], word) for kind, word in _COUNTED.items() if counts[kind]) + "."
    warnings = _count(len(checked.warnings), "warning")
    closing = f"`playcall check` shows {warnings}, each with its file and line."
    whole = job.credentials.scrub(job.report.text(title, opening, closing, whole=True))
    short = job.credentials.scrub(job.report.text(title, opening, closing, whole=False))
    (stage / REPORT).write_text(whole, encoding="utf-8", errors="replace", newline="\n")
    return ImportResult(short, not checked.errors)


def _count(number: int, word: str) -> str:
    return f"{number} {word}{'' if number == 1 else 's'}"


def _move(stage: Path, folder: Path) -> None:
    """agent.yaml goes last, so that even a killed import leaves nothing that looks like a complete agent."""
    moved: list[Path] = []
    try:
        for entry in sorted(stage.iterdir(), key=lambda entry: entry.name == "agent.yaml"):
            if (folder / entry.name).exists():
                raise Conflict(f"{folder / entry.name} has appeared meanwhile, so nothing was written.")
            moved.append(entry.rename(folder / entry.name))
    except BaseException:
        for path in moved:
            path.rename(stage / path.name)
        raise
