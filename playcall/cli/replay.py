"""`playcall replay`."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playcall.cli.account import local_actor
from playcall.cli.batches import AtOnce, check_writable, progress, say
from playcall.cli.options import argument, option
from playcall.cli.settings import AsJson
from playcall.cli.store_commands import StoreOptions, with_store
from playcall.cli.tables import print_json
from playcall.core.errors import BadInput, Erased, NotFound

if TYPE_CHECKING:
    from playcall.audit.replay.exact import Replayed
    from playcall.audit.replay.recording import Recording
    from playcall.simulation.replay.comparison import Comparison, ComparisonReport, DiffLine

MAX_SHOWN = 20
"""Changed conversations that the terminal shows. The JSON and HTML reports have them all."""

Load = Callable[[str], Awaitable["Recording"]]


class Change(StrEnum):
    WORDING = "wording"
    ACTION = "action"
    OUTCOME = "outcome"


@dataclass(frozen=True)
class _Selection:
    ids: list[str]
    bundle: Path | None
    where: StoreOptions
    since: float | None
    limit: int | None


_comparing = partial(option, rich_help_panel="With --against")


@with_store
async def replay(
    where: StoreOptions,
    ids: Annotated[list[str] | None, argument("ID", "The conversations; by default, all.")] = None,
    since: Annotated[str | None, option("WHEN", "Only those begun since then: 7d, 2026-03-01.")] = None,
    limit: Annotated[int | None, option("N", "Only the newest N.", min=1, max=10**9)] = None,
    bundle: Annotated[Path | None, option("FILE", "Replay this bundle.", exists=True, dir_okay=False)] = None,
    against: Annotated[Path | None, option("DIR", "Show what this agent would have done instead.")] = None,
    model: Annotated[str | None, _comparing("MODEL", "The model to ask, if not the recorded one.")] = None,
    html: Annotated[Path | None, _comparing("FILE", "Also write an HTML report.", dir_okay=False)] = None,
    fail_on: Annotated[
        Change | None, _comparing("wording|action|outcome", "Exit with 1 on this change, or a bigger one.")
    ] = None,
    at_once: AtOnce = 4,
    as_json: AsJson = False,
) -> None:
    """Derive stored conversations again and confirm them, or try an edit on them. No tool is ever called."""
    if not against and (model or html or fail_on):
        raise BadInput("--model, --html and --fail-on go with --against DIR. Without it, no model is asked.")
    if sum(map(bool, (ids, bundle, since or limit))) > 1:
        raise BadInput("Choose conversations in one way: by id, with --since and --limit, or with --bundle.")
    check_writable(html)
    selection = _Selection(list(dict.fromkeys(ids or ())), bundle, where, _timestamp(since), limit)

    if against is None:
        passed = await _confirm(selection, as_json)
    else:
        passed = _report(await _compare(selection, against, model, at_once), html, fail_on, as_json)
    raise typer.Exit(not passed)


def _timestamp(since: str | None) -> float | None:
    from playcall.gateway.admin.search import parse_time

    try:
        return None if since is None else parse_time(since).timestamp()
    except ValueError as error:
        raise BadInput(f"--since: {error}.") from None


@asynccontextmanager
async def _open(selection: _Selection, agent: str | None = None) -> AsyncIterator[tuple[list[str], Load]]:
    from playcall.audit.reads import note_reads
    from playcall.audit.replay import recording
    from playcall.store.releases import Releases

    if selection.bundle:
        from playcall.audit.bundle import open_bundle

        record = open_bundle(selection.bundle.read_bytes())

        async def unpack(_: str) -> "Recording":
            return recording.recording_of(record.entries, record.releases)

        yield [record.conversation], unpack
        return
    async with selection.where.open() as store:
        ids = selection.ids or await store.read(
            recording.latest, agent=agent, since=selection.since, limit=selection.limit
        )
        if not ids:
            whose = f" of the agent {agent}" if agent else ""
            raise NotFound(f"The store has no conversation{whose}{' since then' if selection.since else ''}.")
        await store.write(note_reads, ids, local_actor(), "replay")
        releases = Releases(store)
        yield ids, lambda conversation: recording.load(store, releases, conversation)


async def _confirm(selection: _Selection, as_json: bool) -> bool:
    from playcall.audit.replay import exact

    results, erased = [], []
    async with _open(selection) as (ids, load):
        with progress("Replaying", len(ids)) as advance:
            for conversation in ids:
                try:
                    results.append(exact.replay(await load(conversation)))
                except Erased:
                    erased.append(conversation)
                advance()
    confirmed = sum(result.confirmed for result in results)
    if as_json:
        print_json({"format": 1, "confirmed": confirmed, "erased": erased, "conversations": results})
    else:
        named = len(ids) == 1 or selection.ids
        for result in results:
            if named or not result.confirmed:
                _show_replayed(result)
        for conversation in erased if named else ():
            say(f"{conversation}: its content has been erased, so it cannot be replayed.", "yellow")
        if len(ids) > 1:
            turns = f"{sum(result.turns for result in results):,} turns"
            gone = f" {len(erased):,} more have been erased." if erased else ""
            say(f"{confirmed:,} of {len(results):,} conversations replay exactly ({turns}).{gone}", "bold")
    return bool(results) and confirmed == len(results) and not (erased and selection.ids)


def _show_replayed(result: "Replayed") -> None:
    import msgspec

    counts = (
        f"turns {result.turns:,}, prompts {result.prompts:,}, tool calls {result.tool_calls:,}, "
        f"replies {result.replies:,}, events {result.events:,}"
    )
    if difference := result.difference:
        place = f"entry {difference.sequence} ({difference.kind})"
        say(f"{result.conversation}: differs at {place}. {difference.what}", "red")
        for title, value in ("recorded", difference.recorded), ("derived", difference.derived):
            if value is not None:
                say(f"  {title + ':':<9} {msgspec.json.encode(value).decode():.2000}")
        say(f"  Confirmed before it: {counts}.")
    elif result.confirmed:
        say(f"{result.conversation}: replays exactly. Confirmed: {counts}.", "green")
    else:
        say(f"{result.conversation}: its actions and replies replay exactly. Confirmed: {counts}.", "yellow")
    if result.unconfirmed_prompts:
        versions = ", ".join(map(str, sorted(result.renderers)))
        say(
            f"  Prompts not confirmed: {result.unconfirmed_prompts:,}. Version {versions} of the prompt renderer "
            "wrote them, which this Playcall does not have. Replay with the Playcall that ran them."
        )
    if result.masked:
        say(
            f"  The bundle masks sensitive values, which only the store can give back. In {result.masked_prompts:,} "
            "more prompts, all but the conversation is confirmed."
        )


async def _compare(chosen: _Selection, folder: Path, model: str | None, at_once: int) -> "ComparisonReport":
    from playcall.authoring.folder import build_release
    from playcall.models.choice import choose_model
    from playcall.simulation.local_models import LocalModels
    from playcall.simulation.replay.comparison import compare_many

    release, spec = build_release(folder), model and choose_model(model, os.environ).spec
    async with _open(chosen, release.agent.name) as (ids, load), aclosing(LocalModels(os.environ)) as models:
        with progress("Comparing", len(ids)) as done:
            return await compare_many(ids, load, release, models, model=spec, at_once=at_once, on_done=done)


def _report(report: "ComparisonReport", html: Path | None, fail_on: Change | None, as_json: bool) -> bool:
    from playcall.simulation.replay.comparison import Verdict

    if html:
        html.write_text(report.html(), encoding="utf-8", errors="replace")
    if as_json:
        print_json(report)
    else:
        changed = [each for each in report.conversations if each.verdict is not Verdict.SAME]
        for comparison in changed[:MAX_SHOWN]:
            _show_comparison(comparison)
        if len(changed) > MAX_SHOWN:
            say(f"… and {len(changed) - MAX_SHOWN:,} more, which --html FILE and --json show.\n")
        say(", ".join(f"{count:,} {verdict}" for verdict, count in report.verdicts.items()) + ".", "bold")
        say(report.costs)
    changes = [Verdict.REWORDED, Verdict.ACTION, Verdict.OUTCOME]
    failing = [Verdict.FAILED, *(changes[list(Change).index(fail_on) :] if fail_on else ())]
    return not any(each.verdict in failing for each in report.conversations)


def _show_comparison(comparison: "Comparison") -> None:
    from rich import box, get_console
    from rich.table import Table
    from rich.text import Text

    from playcall.cli.screen import plain

    def side_by_side(title: str, recorded: "list[DiffLine]", new: "list[DiffLine]") -> None:
        say(f"  {title}")
        table = Table(box=box.ROUNDED, expand=True)
        cells = []
        for heading, lines, style in ("Recorded", recorded, "red"), ("New", new, "green"):
            table.add_column(heading, ratio=1, overflow="fold")
            shown = [plain(f"* {it.text}", style) if it.changed else plain(f"  {it.text}") for it in lines]
            cells.append(Text("\n").join(shown or [Text("  (nothing)")]))
        table.add_row(*cells)
        get_console().print(table)

    say(f"{comparison.conversation}: {comparison.verdict.value}", "bold")
    for title, found in ("divergence", comparison.first), ("different action", comparison.first_action):
        if found:
            side_by_side(f"First {title}, turn {found.turn}. {found.request}", found.recorded, found.new)
    if comparison.verdict == "different outcome":
        side_by_side("Outcome", comparison.recorded_outcome, comparison.new_outcome)
    say(f"  {comparison.note}\n" if comparison.note else "")
