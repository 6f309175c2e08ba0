"""Erasure and legal holds."""

from fastapi import APIRouter

from playcall.api.bodies import In
from playcall.api.caller import Caller

router = APIRouter(prefix="/v1/conversations/{conversation}", tags=["privacy"])


class JournalReasonIn(In):
    reason: str = ""
    """It stays in the journal, so give a case number and nothing personal."""


class ErasureIn(JournalReasonIn):
    close: bool = False
    """Close the conversation first if it is open. Otherwise an open one is refused."""


@router.post("/erase", status_code=204)
async def erase_conversation(playcall: Caller, conversation: str, given: ErasureIn | None = None) -> None:
    """Erase all content, for good. The chain stays, and shows the erasure."""
    given = given or ErasureIn()
    await playcall.privacy.erase(conversation, given.reason, close=given.close)


@router.put("/legal-hold", status_code=204)
async def place_legal_hold(playcall: Caller, conversation: str, given: JournalReasonIn | None = None) -> None:
    """Keep the conversation from being erased."""
    await playcall.privacy.hold(conversation, given.reason if given else "")


@router.delete("/legal-hold", status_code=204)
async def lift_legal_hold(playcall: Caller, conversation: str, reason: str = "") -> None:
    await playcall.privacy.lift(conversation, reason)
