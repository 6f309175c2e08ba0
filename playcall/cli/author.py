"""Commands for authors: `init`, `check` and `schemas`."""

import json
import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playcall.cli.options import Folder

if TYPE_CHECKING:
    from playcall.authoring.checks.prompt_size import PlaybookCost
    from playcall.authoring.findings import CheckReport


def init(directory: Folder) -> None:
    """Make the folder of a new agent."""
    from playcall.authoring.scaffold import start_agent
    from playcall.authoring.schemas import SCHEMA_FOLDER

    for file in start_agent(directory):
        if not file.startswith(SCHEMA_FOLDER):
            typer.echo(directory / file)
    typer.echo(f"\nTry it with `playcall chat {shlex.quote(str(directory))}`, and ask where order A-1001 is.")


def schemas(directory: Folder = Path()) -> None:
    """Write the JSON Schemas that editors complete and check an agent's files with."""
    from playcall.authoring.scaffold import write_schemas

    for file in write_schemas(directory):
        typer.echo(directory / file)


def check(
    directory: Folder = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print findings and token costs as JSON.")] = False,
    tokens: Annotated[bool, typer.Option("--tokens", help="Show what each example costs.")] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on warnings too.")] = False,
) -> None:
    """Report an agent's errors (exit 1) and warnings, with file and line."""
    from playcall.authoring.checks.prompt_size import playbook_costs
    from playcall.authoring.folder import read_agent

    report = read_agent(directory)
    passed = not (report.findings if strict else report.errors)
    release = report.release
    costs = playbook_costs(release) if release else {}
    if as_json:
        result = {
            "ok": passed,
            "release": release and release.id,
            "findings": [asdict(finding) for finding in report.findings],
            "token_budget": release and release.agent.model.token_budget,
            "tokens": {name: asdict(cost) for name, cost in costs.items()},
        }
        typer.echo(json.dumps(result, indent=2))
    else:
        if tokens and release:
            _print_costs(costs, release.agent.model.token_budget)
        _print_findings(directory, report)
    if not passed:
        raise typer.Exit(1)


def _print_costs(costs: "dict[str, PlaybookCost]", budget: int) -> None:
    for name, cost in costs.items():
        typer.secho(f"{name}: instructions and functions take {cost.fixed:,} of {budget:,} tokens", bold=True)
        if cost.examples:
            typer.echo("   tokens  in tool outputs  selection  language  example")
        for each in cost.examples:
            figures = f"{each.tokens:>9,}  {each.tool_outputs:>15,}"
            typer.echo(f"{figures}  {each.selection:<9}  {each.language:<8}  {_printable(each.name)}")
        typer.echo()


def _print_findings(directory: Path, report: "CheckReport") -> None:
    for finding in report.findings:
        # The path from here, which terminals and editors can open.
        head, _, advice = str(replace(finding, file=str(directory / finding.file))).partition("\n")
        typer.secho(_printable(head), fg="red" if finding.severity == "error" else "yellow")
        for line in advice.splitlines():
            typer.echo(_printable(line))
    counts = {"error": len(report.errors), "warning": len(report.warnings)}
    summary = ", ".join(f"{count} {word}{'' if count == 1 else 's'}" for word, count in counts.items())
    typer.secho(f"{summary}. Release {report.release.id}" if report.release else f"{summary}.", bold=True)


def _printable(text: str) -> str:
    """Shows invisible characters, which are often the fault, and keeps them from controlling the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
