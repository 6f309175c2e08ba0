"""Conditions, messages and presets, which flows and playbook handlers share."""

import re
from typing import Any

from playcall.authoring.checks.expressions import ReferenceScope
from playcall.core.expressions.syntax import ExpressionError, bracketed
from playcall.dialogflow.importer.job import ImportJob
from playcall.dialogflow.importer.json_objects import Json, JsonObject, leftovers

NEVER = "false"
FOUND = "$flow.found"
"""Holds the result of a flow's search."""

_KNOWLEDGE_ANSWER = re.compile(r"\$request\.knowledge\.answers\[0\]")
_NO_COUNTERPART = re.compile(r"\$request\.(?!session-id|language|payload|user-utterance)[\w-]+")


def condition(job: ImportJob, source: str) -> str:
    """A condition that cannot be parsed becomes `false`."""
    source = source.strip()
    if source.lower() in ("", "true"):
        return "true"
    try:
        source = bracketed(source)
        found = ReferenceScope().check_condition((), source)
        problem = next((each.message for each in found if each.severity == "error"), "")
    except ExpressionError as error:
        problem = str(error)
    if problem:
        job.warn(f"The condition `{source[:200]}` is written as `false`: {problem.rstrip('.')}")
    _note_missing_values(job, source)
    return NEVER if problem else source


def response(job: ImportJob, fulfillment: JsonObject) -> Json:
    """A fulfillment's `set`, `say` and, if it has one, `handoff`."""
    presets: Json = {}
    for preset in fulfillment.parts("setParameterActions"):
        name, value = preset.text("parameter").removeprefix("$session.params."), preset.take("value")
        if name in presets:
            job.warn(f"`{name}` is set twice in one fulfillment, and only the last is kept")
            del presets[name]
        if "$" in name.removeprefix("$flow.") or not name:
            job.warn(f"`{name}` is no parameter's name, so it is not set")
        elif _is_valid_template(job, value):
            presets[name] = value
    job.written.update(map(str.lower, presets))
    fields: Json = {"set": presets}
    said = []
    for message in fulfillment.parts("messages"):
        if (handoff := message.take("liveAgentHandoff", dict)) is None:
            said += _message(job, message)
        else:
            message.ignore("languageCode")
            metadata = JsonObject(handoff).take("metadata", dict)
            if metadata and "handoff" not in fields:
                said.append({"payload": {"liveAgentHandoff": metadata}})
            fields["handoff"] = "true"
    cases = [_cases(job, each) for each in fulfillment.parts("conditionalCases")]
    return fields | {"say": said + [each for each in cases if each["cases"]]}


def _message(job: ImportJob, message: JsonObject) -> list[Json]:
    language = {"language": job.other_language(message.text("languageCode"))}
    message.ignore("responseType")
    if channel := message.text("channel"):
        job.unsupported(f"Messages for the channel `{channel}` alone are left out")
        message.data.clear()
    if "text" in message:
        written = message.part("text").texts("text") or message.texts("text")
        texts = [_KNOWLEDGE_ANSWER.sub(f"{FOUND}.answer", text) for text in written if text.strip()]
        if any("<speak>" in text for text in texts):
            job.differs("SSML in a message reaches the client as it is written")
        texts = [text for text in texts if _is_valid_template(job, text)]
        return [language | {"text": texts}] if texts else []
    if (payload := message.take("payload", dict)) is not None:
        return [language | {"payload": payload}] if payload and _is_valid_template(job, payload) else []
    if not any(leftovers(message.data)):
        # An empty object, such as `endInteraction: {}`, is a message too, so have the report list it.
        message.data.update(dict.fromkeys(message.data, True))
    return []


def _cases(job: ImportJob, cases: JsonObject) -> Json:
    language = job.other_language(cases.text("languageCode"))
    converted = []
    for case in cases.parts("cases"):
        said: list[Json] = []
        for content in case.parts("caseContent"):
            further = _cases(job, content.part("additionalCases"))
            said += [*_message(job, content.part("message")), *([further] if further["cases"] else [])]
        converted.append({"when": condition(job, case.text("condition")), "say": said})
    return {"cases": converted, "language": language}


def _is_valid_template(job: ImportJob, template: Any) -> bool:
    _note_missing_values(job, str(template))
    if problem := next(ReferenceScope().check_templates((), template), None):
        job.warn(f"`{str(template)[:200]}` is left out: {problem.message.rstrip('.')}")
    return problem is None


def _note_missing_values(job: ImportJob, text: str) -> None:
    for reference in _NO_COUNTERPART.findall(text):
        job.unsupported(f"`{reference}` never has a value")
