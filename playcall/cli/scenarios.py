"""`playcall test` and `playcall save`."""

import os
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playcall.cli.account import local_actor
from playcall.cli.batches import AtOnce, check_writable, progress, say
from playcall.cli.options import Folder, Model, argument, option
from playcall.cli.settings import run_briefly
from playcall.cli.store_commands import StoreOptions, with_store
from playcall.core.errors import BadInput, PlaycallError

if TYPE_CHECKING:
    from playcall.playbooks.release import Release
    from playcall.simulation.scenarios.cases import Case
    from playcall.simulation.scenarios.coverage import Coverage
    from playcall.simulation.scenarios.suite import CaseResult

CANNOT_RUN = 2
"""The exit status when a file, a setting or the model stands in the way. Failed tests give 1."""


def test(
    folder: Folder = Path(),
    examples: Annotated[
        bool, typer.Option("--examples", help="Also run each example as a test, held out of the prompt.")
    ] = False,
    only: Annotated[list[str] | None, option("TEXT", "Only the tests with this in their name.")] = None,
    repeat: Annotated[int, option("K", "Run each test K times, for pass^k.", min=1, max=1000)] = 1,
    model: Model = None,
    junit: Annotated[Path | None, option("FILE", "Write the results as JUnit XML.", dir_okay=False)] = None,
    gaps: Annotated[bool, typer.Option("--gaps", help="List the steps and tools not covered.")] = False,
    at_once: AtOnce = 4,
) -> None:
    """Run the scenarios in DIR/tests, on mocked tools."""
    from playcall.authoring.folder import build_release
    from playcall.cli.screen import note
    from playcall.models.choice import choose_model
    from playcall.simulation.local_models import LocalModels
    from playcall.simulation.scenarios import suite
    from playcall.simulation.scenarios.coverage import coverage

    results: list[CaseResult] = []

    async def run(cases: "list[Case]") -> None:
        async with aclosing(LocalModels(os.environ)) as models:
            if release.playbooks:
                choice = choose_model(model, os.environ)
                # A model is opened only when a playbook runs, unless that is the one way to learn its name.
                to_pick = not choice.name and choice.provider.prefix != "local"
                note(choice.banner((await models.models.get(model)).name if to_pick else choice.spec))
            with progress("Testing", len(cases) * repeat) as advance:
                work = suite.run_cases(cases, models, model, repeat=repeat, at_once=at_once, on_done=advance)
                results.extend(await work)

    try:
        check_writable(junit)
        release = build_release(folder)
        run_briefly(run(_cases(folder, release, examples, only or [])))
    except PlaycallError as error:
        note(f"Error: {error}", "")
        raise typer.Exit(CANNOT_RUN) from None
    if junit:
        junit.write_bytes(suite.junit(release.agent.name, results))
    _show_results(results, repeat)
    _show_coverage(coverage(release, (each for result in results for each in result.attempts)), gaps)
    if any(each.broken for result in results for each in result.attempts):
        raise typer.Exit(CANNOT_RUN)
    raise typer.Exit(any(result.failure for result in results))


def _cases(folder: Path, release: "Release", examples: bool, only: list[str]) -> "list[Case]":
    from playcall.cli.screen import show_findings
    from playcall.playbooks.definitions.scenario import FOLDER
    from playcall.simulation.scenarios.cases import read_cases
    from playcall.simulation.scenarios.examples import example_cases

    cases, findings = read_cases(folder, release)
    show_findings(folder, findings)
    if any(finding.severity == "error" for finding in findings):
        raise BadInput("No test was run. Fix the files above.")
    cases += example_cases(release) if examples else ()
    if not cases:
        raise BadInput(
            f"There is no scenario in {folder / FOLDER}. Write one, save a conversation as one with "
            "`playcall save`, or test the examples with --examples."
        )
    wanted = [text.casefold() for text in only or [""]]
    if chosen := [case for case in cases if any(text in case.name.casefold() for text in wanted)]:
        return chosen
    raise BadInput(f"No test has {' or '.join(only)} in its name.")


def _show_results(results: "list[CaseResult]", repeat: int) -> None:
    from playcall.simulation.scenarios.suite import pass_all

    for result in results:
        tally = f" ({result.passes} of {repeat} runs passed)" if repeat > 1 else ""
        name = f"example {result.case.name}" if result.case.example else result.case.name
        if failed := result.failure:
            say(f"FAIL {name}{tally}", "red")
            say("\n".join(f"  {line}" for line in failed.failures))
            say("\n".join(f"    {line}" for line in failed.transcript), "dim")
        else:
            say(f"ok   {name}{tally}", "green")
    say(f"\n{sum(not result.failure for result in results)} of {len(results)} passed.", "bold")
    if repeat > 1:
        ks = sorted({1, repeat, *(2**power for power in range(repeat.bit_length()))})
        say(", ".join(f"pass^{k} {pass_all(results, k):.2f}" for k in ks))


def _show_coverage(found: "Coverage", gaps: bool) -> None:
    say(
        f"Covered: {found.playbooks} playbooks and flows, {found.tools} tool actions, {found.steps} steps. "
        f"Steps that refer to nothing, and so cannot be measured: {found.unmeasured_steps}."
    )
    for title, share in {"entered": found.playbooks, "called": found.tools, "covered": found.steps}.items():
        for name in share.missed if gaps else ():
            say(f"  not {title}: {name}")


@with_store
async def save(
    where: StoreOptions,
    conversation: Annotated[str, argument("ID", "The stored conversation.")],
    folder: Annotated[
        Path | None, argument("DIR", "The agent's folder. Left out, the file is only shown.")
    ] = None,
    scenario: Annotated[str, option("NAME", "Save it as tests/NAME.yaml.")] = "",
    example: Annotated[str, option("NAME", "Save it as an example of its playbook.")] = "",
    invocation: Annotated[int | None, option("N", "Only this invocation of a playbook or flow.")] = None,
) -> None:
    """Save a conversation as a scenario or an example, with personal details replaced."""
    from playcall.audit.reads import note_read
    from playcall.audit.replay.recording import load
    from playcall.audit.scenarios.saving import draft_example, draft_scenario
    from playcall.cli.screen import note
    from playcall.store.releases import Releases

    if bool(scenario) == bool(example):
        raise BadInput("Give either --scenario NAME or --example NAME.")

    async with where.open() as store:
        await store.write(note_read, conversation, local_actor(), "save")
        recording = await load(store, Releases(store), conversation)
    draft = (draft_scenario if scenario else draft_example)(recording, scenario or example, invocation)
    if folder is None:
        say(draft.text.rstrip())
    else:
        say(f"Wrote {draft.write(folder)}.")
    note(
        f"Personal details replaced: {len(draft.placeholders)}. Read the file before you share it: a name or "
        "an address that was only typed, and is in no parameter or tool result, is not recognised."
    )
