"""Timelines, prompts, bundles and verification."""

from typing import Any

from fastapi import APIRouter, Response

from playcall.api.caller import Caller
from playcall.api.shapes import Out

router = APIRouter(prefix="/v1", tags=["audit"])


class FaultOut(Out):
    conversation: str
    sequence: int
    """The first entry concerned; 0 if it is no entry."""
    change: str
    message: str


class MomentOut(Out):
    sequence: int
    at: float
    kind: str
    actor: str
    depth: int
    title: str
    details: dict[str, str]
    body: Any
    """Null once erased."""
    masked: bool


class TimelineOut(Out):
    conversation: str
    moments: list[MomentOut]
    faults: list[FaultOut]


class PromptOut(Out):
    """A part is null unless it was found with the recorded hash."""

    model: str
    functions: Any
    instructions: Any
    examples: Any
    messages: Any


class ReportOut(Out):
    intact: bool
    faults: list[FaultOut]
    conversations: int
    entries: int
    erased: int
    anchored: int
    """Entries under a signed head that is kept outside the database."""
    signers: list[str]
    pinned: bool


@router.get("/conversations/{conversation}/audit")
async def show_timeline(playcall: Caller, conversation: str) -> TimelineOut:
    """The journal as a timeline, masked. The read is recorded in it."""
    return TimelineOut.model_validate(await playcall.audit.show(conversation))


@router.get("/conversations/{conversation}/audit/prompts/{sequence}")
async def show_prompt(playcall: Caller, conversation: str, sequence: int) -> PromptOut:
    """The exact prompt of a model call, masked."""
    return PromptOut.model_validate(await playcall.audit.prompt(conversation, sequence))


@router.get("/conversations/{conversation}/audit/bundle", response_class=Response)
async def export_bundle(playcall: Caller, conversation: str) -> Response:
    """A signed bundle. Keep it byte for byte."""
    bundle = await playcall.audit.export(conversation)
    headers = {"Content-Disposition": f'attachment; filename="{conversation}.audit.jsonl"'}
    return Response(bundle, media_type="application/jsonl", headers=headers)


@router.get("/audit/verification")
async def verify_journals(playcall: Caller, conversation: str | None = None) -> ReportOut:
    """Check one conversation's journal, or all."""
    return ReportOut.model_validate(await playcall.audit.verify(conversation))


@router.get("/audit/key")
async def get_signing_key(playcall: Caller) -> dict[str, str]:
    """The public key that signs bundles."""
    return {"key": await playcall.audit.key()}
