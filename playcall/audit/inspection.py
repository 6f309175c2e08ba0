"""What an auditor does with a store. Each read is first recorded in the journal that it reads."""

import asyncio

from playcall.audit.bundle import write_bundle
from playcall.audit.prompts import SeenPrompt, prompt_of
from playcall.audit.reads import note_read
from playcall.audit.record import collect
from playcall.audit.signing import Signer
from playcall.audit.timeline import Timeline, timeline_of
from playcall.audit.verifying import verify_store
from playcall.core.errors import Conflict
from playcall.store.store import Store


async def show(store: Store, conversation: str, actor: str) -> Timeline:
    """A journal that fails to verify is still shown, as far as it can be read, with the fault."""
    faults = (await verify_store(store, conversation)).faults
    try:
        await store.write(note_read, conversation, actor, "timeline")
        record = await store.read(collect, conversation)
        return await asyncio.to_thread(timeline_of, record, faults)
    except Exception:
        if not faults:
            raise
        return Timeline(conversation=conversation, moments=[], faults=faults)


async def prompt(store: Store, conversation: str, sequence: int, actor: str) -> SeenPrompt:
    await store.write(note_read, conversation, actor, f"prompt of entry {sequence}")
    return await store.read(prompt_of, conversation, sequence)


async def export(store: Store, conversation: str, actor: str) -> bytes:
    """Only a journal that verifies is signed."""
    if faults := (await verify_store(store, conversation)).faults:
        why = faults[0].message
        raise Conflict(f"Conversation {conversation} does not verify, so it was not signed. {why}")
    signer = await asyncio.to_thread(Signer.of, store)
    await store.write(note_read, conversation, actor, "bundle")
    return await store.read(lambda tx: write_bundle(collect(tx, conversation), signer))
