"""Tool calls as activities. Reads are simply tried again; writes go through the ledger."""

import time
from typing import Any

import msgspec
from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from playcall.activities.attempts import heartbeats, retry_if_worthwhile
from playcall.activities.journal import JournalActivities
from playcall.core.clock import milliseconds_since
from playcall.core.logs import log
from playcall.core.lru_cache import LruCache
from playcall.engine.records import activities
from playcall.engine.records.effects import CallTool, Preempted, ToolResult
from playcall.playbooks.prompt_notes import clip
from playcall.playbooks.release import Action, Release
from playcall.store import blobs, incidents, vault
from playcall.store.journal import journal
from playcall.store.live import LiveEvent
from playcall.store.releases import Releases
from playcall.store.store import Store, Transaction
from playcall.store.writes import guards, ledger
from playcall.tools.protocol import CallContext, NotSent, Throttled, ToolError, Uncertain
from playcall.tools.toolbox import Toolbox

MAX_RESULT_BYTES = 32_000
"""The most that the model sees of a result; less under a small token budget. The store keeps all of it."""
_MAX_REMEMBERED = 1000


class ToolActivities:
    def __init__(
        self,
        store: Store,
        releases: Releases,
        toolbox: Toolbox,
        journal: JournalActivities,
        *,
        model_chosen: bool,
    ) -> None:
        self._store, self._releases, self._toolbox = store, releases, toolbox
        self._journal, self._model_chosen = journal, model_chosen
        self._failures: LruCache[str, dict[int, str]] = LruCache(_MAX_REMEMBERED)

    @activity.defn(name=activities.READ)
    async def read(self, call: CallTool) -> ToolResult:
        with heartbeats():
            started = time.monotonic()
            try:
                output = await self._run(call)
            except ToolError as error:
                if isinstance(error, NotSent | Uncertain | Throttled):
                    self._retry(call, error)
                return await self._result(call, started, "error", str(error))
            return await self._result(call, started, "ok", output)

    @activity.defn(name=activities.WRITE)
    async def write(self, request: activities.WriteRequest) -> ToolResult | Preempted:
        with heartbeats():
            try:
                async with self._journal.storing(request.call.session.conversation):
                    return await self._write(request, activity.info().attempt)
            except ledger.Overtaken:
                raise ApplicationError(
                    "A newer attempt has this write.", category=ApplicationErrorCategory.BENIGN
                ) from None

    async def _write(self, request: activities.WriteRequest, attempt: int) -> ToolResult | Preempted:
        action = await self._action(request.call)
        permit = await self._store.write(_begin, request, attempt)
        if not isinstance(permit, str):
            return permit
        started = time.monotonic()
        status, output = await self._send(
            request.call, idempotent=bool(action and action.idempotent), again=permit == "again"
        )
        result = await self._result(request.call, started, status, output)
        return await self._store.write(ledger.settle, request.call, attempt, result)

    async def _send(self, call: CallTool, *, idempotent: bool, again: bool) -> tuple[str, Any]:
        if again and not idempotent:
            return "unknown", "The worker stopped while the call was under way."
        try:
            return "ok", await self._run(call)
        except ToolError as error:
            # After a lost answer, even a refusal does not show that the first attempt came to nothing.
            in_doubt = again or isinstance(error, Uncertain)
            if not in_doubt and (isinstance(error, NotSent) or (idempotent and isinstance(error, Throttled))):
                await self._store.write(ledger.unsend, call, activity.info().attempt)
                self._retry(call, error)
            elif in_doubt and idempotent:
                self._retry(call, error)
            return "unknown" if in_doubt else "error", str(error)

    async def _action(self, call: CallTool) -> Action | None:
        release = await self._releases.get(call.session.release)
        return release.actions.get(call.use.tool, {}).get(call.use.action)

    async def _run(self, call: CallTool) -> Any:
        session, use = call.session, call.use
        if (action := await self._action(call)) is None:
            raise ToolError(f"This release has no action {use.tool}.{use.action}.")
        self._publish(call, "tool")
        try:
            release = await self._releases.get(session.release)
            runner = await self._toolbox.runner(release, use.tool)
        except Exception as error:
            log.exception(
                "tool cannot be loaded", conversation=session.conversation, turn=call.turn, tool=use.tool
            )
            raise ToolError(f"The tool {use.tool} cannot be loaded.") from error
        context = CallContext(
            conversation=session.conversation,
            key=call.key,
            language=session.language,
            parameters=session.parameters,
            trusted=frozenset(session.trusted),
            secret=lambda name: self._store.read(vault.secret, session.conversation, name),
            loopback_writes_only=not (self._model_chosen or release.names_every_model),
        )
        try:
            return await runner.call(action, use.arguments, context)
        except ToolError:
            raise
        except Exception as error:
            log.exception("tool broke", conversation=session.conversation, turn=call.turn, tool=use.tool)
            raise Uncertain("The tool broke.") from error

    def _retry(self, call: CallTool, error: ToolError) -> None:
        log.warning(
            "tool attempt failed",
            conversation=call.session.conversation,
            turn=call.turn,
            tool=call.use.tool,
            action=call.use.action,
            error=type(error).__name__,
        )
        earlier = self._failures.get(call.key) or {}
        self._failures.put(call.key, earlier | {activity.info().attempt: clip(str(error), 200)})
        retry_if_worthwhile(type(error).__name__, error.retry_after if isinstance(error, Throttled) else None)

    async def _result(self, call: CallTool, started: float, status: Any, output: Any) -> ToolResult:
        release = await self._releases.get(call.session.release)
        whole = ""
        if len(encoded := msgspec.json.encode(output)) > (limit := _limit(release)):
            (whole,) = await self._store.write(blobs.put, call.session.conversation, [encoded])
            output = clip(output if isinstance(output, str) else encoded.decode(), limit)
        failures = self._failures.pop(call.key) or {}
        retried = (
            failures.get(attempt, "No result.") for attempt in range(1, min(activity.info().attempt, 20))
        )
        self._publish(call, "tool_done", status=status)
        return ToolResult(
            status=status,
            output=output,
            whole=whole,
            milliseconds=milliseconds_since(started),
            retried=tuple(retried),
        )

    def _publish(self, call: CallTool, kind: str, **data: str) -> None:
        data |= {"tool": call.use.tool, "action": call.use.action}
        self._store.live.publish(call.session.conversation, LiveEvent(type=kind, turn=call.turn, data=data))


def _limit(release: Release) -> int:
    """A token is about 3.5 bytes, so this lets one result take a bit over a quarter of the budget."""
    return min(MAX_RESULT_BYTES, release.agent.model.token_budget)


def _begin(
    tx: Transaction, request: activities.WriteRequest, attempt: int
) -> ledger.Permit | ToolResult | Preempted:
    call = request.call
    journal.append(tx, call.session.conversation, request.journal)
    if not isinstance(permit := ledger.begin(tx, call, attempt), str):
        return permit
    if off := incidents.refusal(tx, call):
        result = ToolResult(status="error" if permit == "first" else "unknown", output=off)
    elif permit == "first" and (refusal := guards.check_and_claim(tx, call)):
        result = ToolResult(status="error", output=refusal)
    elif call.use.client:  # Its guards hold; the client does the rest.
        result = ToolResult()
    else:
        return permit
    return ledger.settle(tx, call, attempt, result)
