"""`playcall doctor`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playcall.cli.options import Model, argument
from playcall.cli.settings import run_briefly

if TYPE_CHECKING:
    from playcall.playbooks.release import Release

_FOLDER = "The agent's folder. By default this one, or else the demo's agent."
_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def doctor(
    directory: Annotated[Path | None, argument("DIR", _FOLDER)] = None,
    model: Model = None,
    quick: Annotated[bool, typer.Option("--quick", help="Leave out the one long prompt.")] = False,
) -> None:
    """Try the model on the agent's real prompts and functions. This spends some tokens, and runs no tool."""
    from playcall.authoring.folder import build_release
    from playcall.cli.screen import note

    if directory is None and not any(Path().glob("agent.y*ml")):
        directory = Path(__file__).parents[1] / "demo" / "agent"
        note("There is no agent in this folder, so the demo's is used.")
    run_briefly(_examine(build_release(directory or Path()), model, quick))


async def _examine(release: "Release", spec: str | None, quick: bool) -> None:
    from contextlib import aclosing

    from playcall.cli.screen import aside, plain
    from playcall.core.errors import SetupError
    from playcall.engine.spending import Spending
    from playcall.models.choice import choose_model, open_model
    from playcall.simulation.doctor.examination import Examination
    from playcall.simulation.doctor.probes import Diagnosis, examine

    statuses: list[str] = []
    spent: dict[str, Spending] = {}

    def show(subject: str, diagnosis: Diagnosis) -> None:
        statuses.append(diagnosis.status)
        status = typer.style(f"{diagnosis.status:<9}", fg=_COLOURS[diagnosis.status])
        typer.echo(f"  {status}{subject}. {plain(diagnosis.detail).plain}".rstrip())
        if diagnosis.remedy:
            typer.echo(f"{'':11}{diagnosis.remedy}")

    named = dict.fromkeys(own.name for own in release.own_models().values() if own.name)
    for number, each in enumerate([spec, *named]):
        if each in spent:
            continue
        warnings: list[str] = []
        try:
            choice = choose_model(each, os.environ)
            model = await open_model(choice, os.environ, warnings.append)
        except SetupError as error:
            typer.echo(f"Model: {each or 'none named'}.")
            show("Key and name", Diagnosis("failed", str(error)))
            continue
        async with aclosing(model):
            typer.echo(choice.banner(model.name))
            show("Key and name", Diagnosis("warning" if warnings else "ok", " ".join(warnings)))
            examination = Examination(model, release, is_default=number == 0)
            spent[model.name] = examination.spending
            with aside.status("") as status:
                async for subject, diagnosis in examine(examination, quick=quick, on_start=status.update):
                    status.stop()
                    show(subject, diagnosis)
                    status.start()
    total, failures = Spending.total(spent.values()), statuses.count("failed")
    typer.echo(f"{failures or 'Nothing'} failed. Model calls: {total.calls}. Cost: {total}.")
    if failures:
        raise typer.Exit(1)
