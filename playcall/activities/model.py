"""The model call as a step of a turn: its live events, retries, and giving way to a takeover."""

import asyncio
import time
from collections.abc import Callable

from msgspec.structs import replace
from temporalio import activity

from playcall.activities.attempts import retry_if_worthwhile
from playcall.core.logs import log
from playcall.engine import outbound
from playcall.engine.prompting import blocks, conversation_of, prompt_for
from playcall.engine.records.effects import CallModel, Failed, ModelCall, ModelResult, Preempted, Summarised
from playcall.models.by_name import Models
from playcall.models.configured import ConfiguredModel
from playcall.models.model_caller import ModelCaller
from playcall.models.protocol import ModelError, ModelUnavailable
from playcall.playbooks.moves import Reject
from playcall.playbooks.release import Release
from playcall.store import blobs, pending_commands
from playcall.store.live import LiveEvent
from playcall.store.releases import Releases
from playcall.store.store import Store

Result = ModelResult | Summarised | Failed | Preempted

_INSTANT = 0.05
"""Seconds within which an answer simply comes before any takeover, so the store need not be asked."""
_MAX_KNOWN_BLOCKS = 50_000


class ModelActivity:
    def __init__(self, store: Store, releases: Releases, models: Models, model_caller: ModelCaller) -> None:
        self._store, self._releases, self._models, self._model_caller = store, releases, models, model_caller
        self._stored_blocks: set[str] = set()

    async def call_model(self, effect: CallModel) -> Result:
        conversation, started = effect.session.conversation, time.monotonic()

        def publish(kind: str, **data: object) -> None:
            self._store.live.publish(conversation, LiveEvent(type=kind, turn=effect.turn, data=data))

        def on_event(event: LiveEvent) -> None:
            if event.type == pending_commands.ANNOUNCEMENT and not abort.expired():
                abort.reschedule(0)

        result: Result
        try:
            async with asyncio.timeout(None) as abort:
                with self._store.live.listen(conversation, on_event):
                    result = await self._attempt(effect, publish)
        except TimeoutError:
            result = Failed(reason="The model call was stopped.")
        if abort.expired() or time.monotonic() - started > _INSTANT:
            if command := await self._store.read(pending_commands.find, conversation):
                result = Preempted(
                    command=command, late=result.call if isinstance(result, ModelResult) else None
                )
            elif abort.expired():
                return await self.call_model(effect)
        if not isinstance(result, ModelResult) or _is_refused(result):
            publish("discard")
        return result

    async def _attempt(self, effect: CallModel, publish: Callable[..., None]) -> Result:
        release, attempt = await self._releases.get(effect.session.release), activity.info().attempt
        playbook, shown = effect.frame.entry.name, list[str]()
        publish("thinking", playbook=playbook, attempt=attempt)

        def show(text: str) -> None:
            shown.append(text)
            publish("token", text=outbound.checked_text(text, effect.session), attempt=attempt)

        try:
            model = await ConfiguredModel.among(self._models, release, release.playbooks[playbook].model)
            result = await self._model_caller.call(model, release, effect, show)
        except ModelError as error:
            # The provider's own words follow the colon, and may quote the prompt.
            cause = str(error).partition(": ")[0]
            log.warning(
                "model call failed",
                conversation=effect.session.conversation,
                turn=effect.turn,
                error=cause,
            )
            if isinstance(error, ModelUnavailable):
                publish("discard")
                retry_if_worthwhile(str(error), error.retry_after)
            return Failed(reason=f"The model failed: {error}")
        if isinstance(result, Summarised):
            return result
        if not (text := result.call.answer.message.text).startswith("".join(shown)):
            publish("discard")  # What was shown has proved to be reasoning, or the start of a call.
            if text and not _is_refused(result):
                show(text)
        await self._keep_blocks(release, effect, result.call)
        return replace(result, call=replace(result.call, attempts=attempt))

    async def _keep_blocks(self, release: Release, effect: CallModel, call: ModelCall) -> None:
        """Functions, instructions and examples are kept as sent, so a later renderer cannot blur the record."""
        *shared, _ = call.prompt.blocks
        if call.prompt.examples is None or self._stored_blocks.issuperset(shared):
            return
        prompt, _ = prompt_for(release, effect, call.prompt.examples)
        await self._store.write(
            blobs.put, blobs.SHARED, blocks(prompt, conversation_of(release, effect))[:-1]
        )
        if len(self._stored_blocks) > _MAX_KNOWN_BLOCKS:
            self._stored_blocks.clear()
        self._stored_blocks.update(shared)


def _is_refused(result: ModelResult) -> bool:
    cut_short = result.call.answer.truncated and not result.moves
    return cut_short or any(isinstance(move, Reject) for move in result.moves)
