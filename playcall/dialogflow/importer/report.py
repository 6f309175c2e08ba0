"""The report of an import: what the agent's owner must supply, what differs, and what was left out."""

import re
from collections.abc import Iterable
from enum import Enum

from playcall.authoring.yaml_writer import printable

REPORT = "IMPORT.md"
_SHOWN = 6


class Section(Enum):
    ERROR = "Fix before the agent can run"
    SUPPLY = "You must supply"
    UNSUPPORTED = "Not supported"
    CHANGED = "Works differently"
    WARNING = "Warnings about the export"


_BOOKKEEPING = re.compile(
    r"(^|\.)(tokenCount|token_count|numTrainingPhrases|repeatCount|projectNumber|toolType|lastTestResult"
    r"|(create|update|creation|dialogflowAdd)Time|(create|update)_time|parameterType|skipAutoAnnotation"
    r"|nluSettings(List)?|genAppBuilderSettings|(action|shared)Schemas|ignoreUnknownFields|dataResidencyOption"
    r"|satisfiesPz[is]|locked)(\.|$)|advancedSettings\.enabled$|trainingPhrases\.(id|parts\.auto)$"
    r"|(Routes|Handlers)\.name$|fallbackSettings\.selectedPrompt$"
)
"""Keys not worth reporting: ids, times, counts, duplicates of imported data, and Google's classifier tuning."""

_FEATURES = {
    "Speech and telephony settings": (
        "speech|dtmf|audio|playback|duplex|speakerId|callCompanion|voice|telephony|bargeIn"
    ),
    "Code blocks. Rewrite them as Python tools or handlers": "codeBlock|inlineActions",
    "Generators and generative fallback. The fixed messages are used": (
        "generators|generativeFallback|fallbackSettings"
    ),
    "Google's safety filters, banned phrases and prompt security": "safety|promptSecurity",
    "Settings for a data store's generated answers. A search returns passages": (
        "knowledgeConnectorSettings|dataStoreSpec|fallbackPrompt|ragSettings|knowledgeInfoCard"
    ),
    "Google Cloud logging, feedback, and the settings of its console and chat widget": (
        "logging|answerFeedback|webClient|customPayloadTemplates|avatar|gitIntegration|bigquery"
    ),
    "Google's redaction and retention settings. Set `privacy` in agent.yaml": "securitySettings",
    "Private certificates and Service Directory. The worker must reach and trust the server": (
        "caCerts|tlsConfig|serviceDirectory|clientCertificate"
    ),
    "Spelling correction, and automatic expansion of entities": "spellCorrection|autoExpansion",
    "Model settings for one playbook or language, and others than the temperature and token limits": (
        "llmModelSettings"
    ),
    "Settings for a playbook's memory. Old messages are summarised to fit the token budget": "memoryRetention",
}


class ImportReport:
    """Each message is given once, with all the places that it is about."""

    def __init__(self) -> None:
        self._notes: dict[Section, dict[str, dict[str, None]]] = {section: {} for section in Section}

    def add(self, section: Section, message: str, place: str = "") -> None:
        self._notes[section].setdefault(message, {})[place] = None

    def add_leftovers(self, paths: Iterable[str], file: str) -> None:
        """Reports the keys that were not imported. Their values might be secret, so they are never shown."""
        for path in paths:
            if not _BOOKKEEPING.search(path):
                features = (name for name, keys in _FEATURES.items() if re.search(keys, path, re.IGNORECASE))
                key = ".".join(path.split(".")[:5])
                self.add(Section.UNSUPPORTED, next(features, f"The key `{key}` was not imported"), file)

    def text(self, title: str, opening: str, closing: str, *, whole: bool) -> str:
        """Markdown. Unless it is `whole`, long lists of places are cut."""
        sections = [f"# {title}", opening]
        for section, notes in self._notes.items():
            lines = (_line(message, [*filter(None, places)], whole) for message, places in notes.items())
            sections += [f"## {section.value}", "\n".join(lines)] if notes else []
        return "\n\n".join([*sections, closing]) + "\n"


def _line(message: str, places: list[str], whole: bool) -> str:
    if not whole and len(places) > _SHOWN:
        places = [*places[: _SHOWN - 1], f"{len(places) - _SHOWN + 1} more"]
    return printable(f"- {message} ({', '.join(places)})." if places else f"- {message}.")
