"""Timelines, prompts, bundles and verification."""

from fastapi import APIRouter, Response

from playcall.api.caller import Caller
from playcall.audit.integrity import IntegrityReport
from playcall.audit.prompts import SeenPrompt
from playcall.audit.timeline import Timeline

router = APIRouter(prefix="/v1", tags=["audit"])


@router.get("/conversations/{conversation}/audit")
async def show_timeline(playcall: Caller, conversation: str) -> Timeline:
    """The journal as a timeline, masked. The read is recorded in it."""
    return await playcall.audit.show(conversation)


@router.get("/conversations/{conversation}/audit/prompts/{sequence}")
async def show_prompt(playcall: Caller, conversation: str, sequence: int) -> SeenPrompt:
    """The exact prompt of a model call, masked."""
    return await playcall.audit.prompt(conversation, sequence)


@router.get("/conversations/{conversation}/audit/bundle", response_class=Response)
async def export_bundle(playcall: Caller, conversation: str) -> Response:
    """A signed bundle. Keep it byte for byte."""
    bundle = await playcall.audit.export(conversation)
    headers = {"Content-Disposition": f'attachment; filename="{conversation}.audit.jsonl"'}
    return Response(bundle, media_type="application/jsonl", headers=headers)


@router.get("/audit/verification")
async def verify_journals(playcall: Caller, conversation: str | None = None) -> IntegrityReport:
    """Check one conversation's journal, or all."""
    return await playcall.audit.verify(conversation)


@router.get("/audit/key")
async def get_signing_key(playcall: Caller) -> dict[str, str]:
    """The public key that signs bundles."""
    return {"key": await playcall.audit.key()}
