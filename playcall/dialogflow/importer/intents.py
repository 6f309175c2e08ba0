"""Intents and entity types."""

import re

from playcall.core.patterns import pattern
from playcall.dialogflow.importer.job import ImportJob, Resource, last_step
from playcall.dialogflow.importer.json_objects import Json, JsonObject
from playcall.playbooks.definitions.intent import MARK

_NORMAL_PRIORITY = 500_000
_KINDS = {"MAP": "values", "LIST": "values", "REGEXP": "patterns"}
_COMPOSITE = re.compile(r"(?<!\S)@[\w.-]")
_VALUE_TYPES = {
    r"sys\.(number|number-integer|cardinal|ordinal)": "number",
    r"sys\.(date|time|date-time|person|location|unit-currency)": "object",
}


def convert_slot(job: ImportJob, name: str, part: JsonObject) -> Json:
    """What an intent's parameter and a form's field have in common."""
    written = last_step(part.text("entityType")).removeprefix("@") or "sys.any"
    entity = written if written.startswith("sys.") else job.find(job.entities, written, "any text is taken")
    is_list = part.flag("isList")
    job.written.add(name.lower())
    if part.flag("redact") or entity in job.redacted:
        kinds = (kind for entities, kind in _VALUE_TYPES.items() if re.fullmatch(entities, entity))
        job.declare(name, type="array" if is_list else next(kinds, "string"), sensitive=True)
    return {"entity": entity or "sys.any", "is_list": is_list}


def convert_intent(job: ImportJob, intent: Resource) -> Json:
    part = intent.part
    slots = {(name := each.text("id")): convert_slot(job, name, each) for each in part.parts("parameters")}
    words: dict[str, Json] = {}
    for language, source in [("", part), *job.by_language(f"{intent.folder}/trainingPhrases")]:
        phrases = [_phrase(job, each, slots) for each in source.parts("trainingPhrases")]
        known = words.setdefault(job.other_language(language), {"phrases": []})
        known["phrases"] = list(dict.fromkeys([*known["phrases"], *filter(None, phrases)]))
    priority = part.take("priority", int) or _NORMAL_PRIORITY
    if priority < 0:
        job.differs("Dialogflow ignored this intent, so it has no phrases here")
        words = {"": {}}
    elif priority != _NORMAL_PRIORITY:
        job.unsupported("The priority of an intent")
    return _in_languages(words) | {
        "description": part.text("description").strip(),
        "parameters": slots,
        "negative": part.flag("isFallback"),
    }


def _phrase(job: ImportJob, phrase: JsonObject, parameters: Json) -> str:
    phrase.ignore("languageCode")
    pieces = []
    for piece in phrase.parts("parts"):
        text, parameter = piece.text("text"), piece.text("parameterId")
        if parameter in parameters and MARK.fullmatch(marked := f"[{text}]({parameter})"):
            pieces.append(marked)
            continue
        if parameter:
            job.warn(f"A phrase's mark for `{parameter}` cannot be used, and is left out")
        pieces.append(text.replace("](", "] ("))
    return "".join(pieces).strip()


def convert_entity(job: ImportJob, entity: Resource) -> Json:
    part = entity.part
    kind = part.choice("kind", _KINDS, "values")
    if part.flag("redact"):
        job.redacted.add(entity.name)
    words: dict[str, Json] = {}
    files = (job.by_language(f"{entity.folder}/{folder}") for folder in ("entities", "excludedPhrases"))
    for language, source in [("", part), *(each for listed in files for each in listed)]:
        known = words.setdefault(job.other_language(language), {"values": {}, "patterns": [], "exclude": []})
        for each in source.parts("excludedPhrases"):
            each.ignore("languageCode")
            known["exclude"].append(each.text("value"))
        for each in source.parts("entities"):
            each.ignore("languageCode")
            _add_entry(job, known, kind, each.text("value"), each.texts("synonyms"))
    for known in words.values():
        if not any(known["values"].values()):
            known["values"] = list(known["values"])
    return _in_languages(words) | {"fuzzy": part.flag("enableFuzzyExtraction")}


def _add_entry(job: ImportJob, words: Json, kind: str, value: str, synonyms: list[str]) -> None:
    if kind == "patterns":
        try:
            pattern(value)
            words["patterns"].append(value)
        except ValueError as error:
            job.warn(f"A pattern is left out: {error}")
    elif _COMPOSITE.search(value):
        job.unsupported(f"The composite entry `{value}`. Collect its parts as parameters")
    else:
        words["values"].setdefault(value, []).extend(each for each in synonyms if each != value)


def _in_languages(words: dict[str, Json]) -> Json:
    return words[""] | {"languages": {tag: each for tag, each in words.items() if tag and any(each.values())}}
