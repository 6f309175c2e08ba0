"""The activity that does one job of a companion, and closes it with a result whatever goes wrong."""

import asyncio

from msgspec.structs import replace
from temporalio import activity
from temporalio.exceptions import ApplicationError

from playcall.activities.attempts import heartbeats
from playcall.activities.companion.assistant import answer
from playcall.activities.companion.guide import Guide
from playcall.activities.companion.job_runner import JobRunner
from playcall.activities.tools import ToolActivities
from playcall.core.journal import UnstoredEvents
from playcall.core.logs import log
from playcall.engine.companion.records import WORK, AssistantAnswer, Content, Job, ToolUse
from playcall.engine.companion.tool_loop import ToolLoop
from playcall.engine.records.activities import WriteRequest
from playcall.engine.records.effects import Preempted
from playcall.models.by_name import Models
from playcall.store import companion_jobs
from playcall.store.companion import answer_records, situation
from playcall.store.journal import conversations
from playcall.store.releases import Releases
from playcall.store.store import Store

_HEARTBEAT_EVERY = 0.03
"""Seconds between a query's heartbeats. A cancel reaches an activity only in the answer to one."""


class CompanionActivity:
    def __init__(
        self, store: Store, releases: Releases, models: Models, tools: ToolActivities, guide: Guide
    ) -> None:
        self._store, self._releases, self._models = store, releases, models
        self._tools, self._guide = tools, guide

    @activity.defn(name=WORK)
    async def work(self, job: Job) -> None:
        with heartbeats():
            if not await self._is_open(job):
                return
            asked = (await self._store.read(answer_records.get, job.id)).content if job.id else None
            result: Content | None = None
            if isinstance(asked, ToolUse):
                result = await self._call(job, asked)
            elif isinstance(asked, AssistantAnswer) or job.kind == "guide":
                result = await self._ask_model(job, asked if isinstance(asked, AssistantAnswer) else None)
            await self._store.write(answer_records.finish, job, result)

    async def _is_open(self, job: Job) -> bool:
        return await self._store.read(companion_jobs.find, job.conversation, job.id) == job

    async def _ask_model(self, job: Job, query: AssistantAnswer | None) -> Content | None:
        beating = asyncio.create_task(_heartbeat()) if query else None
        try:
            runner = await self._runner(job)
            if not query and not await self._is_open(job):  # A newer job answers the latest message.
                return None
            return await (answer(runner, query) if query else self._guide.suggest(runner))
        except ApplicationError:
            raise
        except Exception:
            log.exception("companion broke", conversation=job.conversation, job=job.kind)
            why = "Something broke. The worker's log has the cause."
            return query and replace(query, state="failed", error=why)
        finally:
            if beating:
                beating.cancel()

    async def _call(self, job: Job, use: ToolUse) -> ToolUse:
        """Tried until the ledger has a result. The guards were decided when the person confirmed it."""
        steps = await self._store.read(answer_records.steps, job)
        call = next(step.confirmed for step in steps if step.confirmed)
        request = WriteRequest(call=call, journal=UnstoredEvents())
        result = await (self._tools.write(request) if use.write else self._tools.read(call))
        if isinstance(result, Preempted):
            return replace(use, state="error", output="Not sent, because the conversation was being closed.")
        return replace(use, state=result.status, output=result.output)

    async def _runner(self, job: Job) -> JobRunner:
        read = self._store.read
        release = await self._releases.get((await read(conversations.get, job.conversation)).release)
        loop = ToolLoop(job, release, await read(situation.read, job.conversation, release))
        return JobRunner(self._store, self._models, self._tools, loop, await read(answer_records.steps, job))


async def _heartbeat() -> None:
    while True:
        await asyncio.sleep(_HEARTBEAT_EVERY)
        activity.heartbeat()
