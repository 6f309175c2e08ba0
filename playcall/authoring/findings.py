"""The errors and warnings about an agent folder, each with its file and line."""

from dataclasses import dataclass

from playcall.core.errors import PlaycallError
from playcall.playbooks.problem import Severity
from playcall.playbooks.release import Release


@dataclass(frozen=True)
class Finding:
    severity: Severity
    file: str
    """A POSIX path inside the agent folder."""
    line: int
    message: str
    mend: str = ""
    """How to fix it. The name is a key of `playcall check --json`."""

    def __str__(self) -> str:
        head = f"{self.file}:{self.line}: {self.severity}: {self.message}"
        return f"{head}\n    {self.mend}" if self.mend else head


@dataclass(frozen=True)
class CheckReport:
    findings: tuple[Finding, ...]
    release: Release | None
    """None if there is any error."""

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]


class InvalidAgent(PlaycallError):
    """An agent folder has errors."""

    status = 400

    def __init__(self, folder: str, errors: list[Finding]) -> None:
        super().__init__("\n".join([f"The agent in {folder} cannot be used:", *map(str, errors)]))
        self.errors = errors
