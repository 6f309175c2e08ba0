"""`playcall audit`. It needs only the store, and for a bundle not even that."""

import os
import re
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from playcall.cli import settings
from playcall.cli.account import local_actor
from playcall.cli.options import Id, argument, option
from playcall.cli.store_commands import StoreOptions, with_store
from playcall.cli.tables import print_json
from playcall.core.errors import BadInput

if TYPE_CHECKING:
    from playcall.audit.integrity import Fault, IntegrityReport
    from playcall.audit.prompts import SeenPrompt
    from playcall.audit.timeline import Timeline

app = typer.Typer(help="Read, export and verify the journals of conversations.", no_args_is_help=True)

_WHICH = "A conversation's id, or a bundle's file."
_BRIEF = 400
_SUFFIX = ".audit.jsonl"
_OUTPUT = f"The file to write, or - for stdout. By default, ID{_SUFFIX}."


@app.command()
@with_store
async def show(
    where: StoreOptions,
    subject: Annotated[str, argument("ID|FILE", _WHICH)],
    prompt: Annotated[int | None, option("ENTRY", "Show this model call's exact prompt.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long details.")] = False,
    as_json: settings.AsJson = False,
) -> None:
    """Print a conversation's timeline: who did what, when and why."""
    from playcall.audit import inspection
    from playcall.audit.bundle import open_bundle
    from playcall.audit.timeline import timeline_of

    if (bundle := _bundle(subject)) is not None:
        if prompt is not None:
            raise BadInput("--prompt needs the store. Give the conversation's id, not its bundle.")
        return _print_timeline(timeline_of(open_bundle(bundle), []), as_json, full)
    async with where.open() as store:
        if prompt is None:
            return _print_timeline(await inspection.show(store, subject, local_actor()), as_json, full)
        seen = await inspection.prompt(store, subject, prompt, local_actor())
        return print_json(seen) if as_json else _print_prompt(seen)


@app.command()
@with_store
async def export(
    where: StoreOptions,
    conversation: Id,
    output: Annotated[Path | None, option("FILE", _OUTPUT, "--output", "-o")] = None,
) -> None:
    """Write a conversation as a self-contained, signed bundle."""
    from playcall.audit import inspection
    from playcall.audit.signing import Signer

    file = output or Path(conversation + _SUFFIX)

    async with where.open() as store:
        bundle, signer = await inspection.export(store, conversation, local_actor()), Signer.of(store)
    if str(file) == "-":
        sys.stdout.buffer.write(bundle)
        return
    try:
        with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as written:
            written.write(bundle)
    except OSError as error:
        remedy = "Name another file with --output."
        raise BadInput(f"Cannot write {file}: {error.strerror}. {remedy}") from error
    typer.echo(file)
    typer.echo(f"Signed by {signer.public}", err=True)


@app.command()
@with_store
async def verify(
    where: StoreOptions,
    subject: Annotated[str | None, argument("[ID|FILE]", f"{_WHICH} By default, the whole store.")] = None,
    key: Annotated[list[str] | None, option("KEY|FILE", "Accept only this signer. May be repeated.")] = None,
    anchors: Annotated[
        list[Path] | None,
        option("FILE", "A file of signed heads to check the store against. May be repeated."),
    ] = None,
    as_json: settings.AsJson = False,
) -> None:
    """Check a bundle offline, or the store. Exits with 1, naming the first entry at fault, if it was altered."""
    from playcall.audit.bundle import verify_bundle
    from playcall.audit.signing import public_key
    from playcall.audit.verifying import verify_store
    from playcall.cli.screen import aside

    given = (
        each if each.startswith("ed25519:") else _read(each).decode("utf-8-sig", "replace")
        for each in key or ()
    )
    keys, bundle = list(map(public_key, given)), _bundle(subject) if subject else None

    if bundle is not None:
        report = verify_bundle(bundle, keys)
    else:
        async with where.open() as store:
            with aside.status("Verifying") as status:
                report = await verify_store(
                    store,
                    subject,
                    keys=keys,
                    anchors=anchors or (),
                    on_progress=lambda done, total: status.update(f"Verified {done:,} of {total:,}"),
                )
    if as_json:
        print_json(report)
    else:
        _print_report(report, bundle is not None) if report.intact else _print_faults(report.faults)
    raise typer.Exit(not report.intact)


@app.command("key")
@with_store
async def show_key(where: StoreOptions) -> None:
    """Print the public key that signs bundles and chain heads. Give it to whoever will verify them."""
    from playcall.audit.signing import Signer

    async with where.open() as store:
        typer.echo(Signer.of(store).public)


def _bundle(subject: str) -> bytes | None:
    """The file's content, if the subject names a file and not a conversation."""
    return _read(subject) if "/" in subject or subject.endswith(".jsonl") or os.path.isfile(subject) else None  # noqa: PTH113


def _read(name: str) -> bytes:
    try:
        return Path(name).read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read {name}: {error.strerror}.") from error


def _print_timeline(timeline: "Timeline", as_json: bool, full: bool) -> None:
    if as_json:
        print_json(timeline)
    else:
        typer.secho(f"Conversation {_safe(timeline.conversation)}. Times are UTC.", bold=True)
        _print_items(timeline, full)
        if timeline.cost.calls:
            typer.echo(f"\nModel cost: {_safe(timeline.cost_in_words)}")
    if timeline.faults:
        _print_faults(timeline.faults, err=True)
        raise typer.Exit(1)


def _print_items(timeline: "Timeline", full: bool) -> None:
    day, width = "", max((len(_safe(item.actor, "")) for item in timeline.moments), default=0)
    for item in timeline.moments:
        date, clock = datetime.fromtimestamp(item.at, UTC).isoformat(" ", "milliseconds")[:23].split()
        if date != day:
            typer.secho(f"\n{(day := date)}", bold=True)
        margin = f"{item.sequence:>5}  {clock}  {_safe(item.actor, ''):<{width}}  {'  ' * item.depth}"
        # Further lines are indented, so that a customer's text cannot pass for an entry.
        indent = "\n" + " " * len(margin)
        spoken = item.kind in ("turn.received", "reply.sent")
        lines = [margin + typer.style(_safe(item.title, f"{indent}│ "), bold=spoken)]
        for name, value in item.details.items():
            shown = value if full or len(value) <= _BRIEF else f"{value[:_BRIEF]}… (--full shows all)"
            lines.append(f"  {typer.style(_safe(name, '') + ':', dim=True)} {_safe(shown, f'{indent}  │ ')}")
        typer.echo(indent.join(lines))


def _print_prompt(seen: "SeenPrompt") -> None:
    import msgspec

    typer.secho(f"Entry {seen.sequence}, to {_safe(seen.model)}", bold=True)
    for name in ("functions", "instructions", "examples", "messages"):
        typer.secho(f"\n{name.capitalize()}", bold=True)
        if (part := getattr(seen, name)) is None:
            part = "(Not stored, and cannot be derived with the recorded hash.)"
        for item in part if isinstance(part, list) else [part]:
            text = item if isinstance(item, str) else msgspec.json.encode(item).decode()
            typer.echo("  " + _safe(text, "\n  "))


def _print_report(report: "IntegrityReport", of_bundle: bool) -> None:
    counts = f"{report.entries:,} entries in {report.conversations:,} conversation"
    typer.secho(f"Intact: {counts}{'' if report.conversations == 1 else 's'}.", fg="green")
    if report.erased:
        typer.echo(f"Erased: the content of {report.erased:,}. The chain shows by whom, and when.")
    if report.masked_later:
        typer.echo(f"Masked on export, so only the signature covers them: {report.masked_later:,} bodies.")
    if not of_bundle:
        warning = " A rebuilt chain would not show in the others." if report.anchored < report.entries else ""
        typer.echo(f"Signed heads cover {report.anchored:,} entries.{warning}")
    signers = _safe(", ".join(report.signers))
    if report.pinned:
        typer.echo(f"Signed by {signers}, as expected.")
    elif signers:
        warning = "The signer is not pinned: anyone can sign with a key of their own. Give yours with --key."
        typer.secho(f"Signed by {signers}.\n{warning}", fg="yellow")


def _print_faults(faults: "list[Fault]", err: bool = False) -> None:
    for fault in faults:
        where = f" Conversation {fault.conversation}." if fault.conversation else ""
        typer.secho(_safe(f"NOT INTACT.{where} {fault.message}"), fg="red", err=err)


def _safe(text: str, newline: str = " ") -> str:
    """Control characters are spelled out and not dropped, since they may be the evidence."""
    controls = "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
    return re.sub(controls, lambda found: ascii(found[0])[1:-1], text).replace("\n", newline)
