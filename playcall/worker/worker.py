"""Wires workflows and activities into a Temporal worker."""

import asyncio
import gc
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any

from platformdirs import user_cache_path
from temporalio.client import Client
from temporalio.worker import (
    PollerBehaviorSimpleMaximum,
    Worker,
)

from playcall.activities.failures import FailureActivity
from playcall.activities.flows import FlowActivities
from playcall.activities.interceptors import Around, BotSwitch, Intercepting, traced
from playcall.activities.journal import JournalActivities
from playcall.activities.model import ModelActivity
from playcall.activities.step_batch import StepBatchActivity
from playcall.activities.tools import ToolActivities
from playcall.core.errors import NotFound
from playcall.core.logs import log
from playcall.core.traces import Tracer
from playcall.models.by_name import Models
from playcall.models.model_caller import ModelCaller
from playcall.models.protocol import Model
from playcall.models.ranking.embedder import open_embedder
from playcall.models.ranking.examples import ExampleChooser
from playcall.store.engine_version import announcing
from playcall.store.incidents import SWITCHES
from playcall.store.releases import Releases
from playcall.store.search.indexing import keep_indexed
from playcall.store.store import Store
from playcall.tools.registry import Resources
from playcall.tools.toolbox import Toolbox
from playcall.worker import companion, housekeeping
from playcall.worker.comparison import ReplayActivity
from playcall.worker.draining import Draining
from playcall.worker.outbox import OutboxSender
from playcall.worker.pacing import MAX_TURNS_AT_ONCE, tuner
from playcall.worker.parts import Activities, Parts
from playcall.worker.warming import keep_warm
from playcall.worker.watchdog import Watchdog
from playcall.workflows.comparison import ReplayWorkflow
from playcall.workflows.contract import TASK_QUEUE
from playcall.workflows.conversation import ConversationWorkflow
from playcall.workflows.flow import FlowWorkflow
from playcall.workflows.playbook import PlaybookWorkflow
from playcall.workflows.preview import PreviewWorkflow

WORKFLOWS: list[type] = [
    ConversationWorkflow,
    PlaybookWorkflow,
    FlowWorkflow,
    PreviewWorkflow,
    ReplayWorkflow,
    *companion.WORKFLOWS,
]

# Two for each of a task queue's four partitions. With the SDK's one, a crash's backlog takes minutes to drain.
_POLLERS = 8
_SHUTDOWN_MARGIN = 10
"""Seconds past the grace period for which a stopping worker waits for the SDK."""


@asynccontextmanager
async def running_worker(
    temporal: Client,
    store: Store,
    model: Model,
    *,
    model_chosen: bool = True,
    task_queue: str = TASK_QUEUE,
    environ: Mapping[str, str] = os.environ,
    grace: float = 30,
    rollback_window: float = 0,
    tracer: Tracer | None = None,
    wrap: Callable[[Model], Model] = lambda model: model,
) -> AsyncIterator[None]:
    """On leaving, calls under way get `grace` seconds to end. What is left carries on in the next worker.

    A conversation that a bug stops waits `rollback_window` seconds for a fixed worker, and then goes to a person.
    `wrap` is applied to each further model that a playbook or companion names.
    """
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(announcing(store, rollback_window))
        releases, embedder = Releases(store), open_embedder(environ)
        models = Models(environ, model, wrap=wrap)
        stack.push_async_callback(models.aclose)
        with suppress(NotFound):
            await models.open_all(await releases.current())
        toolbox = Toolbox(Resources(environ=environ, embedder=embedder, cache=user_cache_path("playcall")))
        stack.push_async_callback(toolbox.aclose)
        chooser = ExampleChooser(embedder)
        stack.callback(chooser.close)
        journal = JournalActivities(store, rollback_window)
        tools = ToolActivities(store, releases, toolbox, journal, model_chosen=model_chosen)
        parts = Parts(
            temporal=temporal,
            task_queue=task_queue,
            environ=environ,
            store=store,
            releases=releases,
            embedder=embedder,
            models=models,
            toolbox=toolbox,
            tools=tools,
            stack=stack,
        )
        draining, switch = Draining(), BotSwitch(store)
        stack.enter_context(store.live.listen(SWITCHES, switch.forget))
        arounds: list[Around] = [traced(tracer), switch] if tracer else [switch]
        batches = StepBatchActivity(
            store,
            ModelActivity(store, releases, models, ModelCaller(chooser)).call_model,
            tools.read,
            arounds,
        )
        flows = FlowActivities(releases, embedder, user_cache_path("playcall"))
        stack.callback(flows.close)
        activities: Activities = [
            batches.run,
            tools.read,
            tools.write,
            journal.flush,
            journal.confirm,
            journal.recover,
            FailureActivity(rollback_window).report,
            flows.advance,
            flows.react,
            ReplayActivity(parts).replay,
            *await companion.wire(parts),
        ]
        await stack.enter_async_context(OutboxSender(store, releases, environ).running())
        housekeeping.start(parts)
        outermost: list[Around] = [draining, batches.fail_again]
        watchdog = Watchdog(temporal, store, rollback_window)
        stack.enter_context(watchdog.running())
        worker = Worker(
            temporal,
            task_queue=task_queue,
            workflows=WORKFLOWS,
            activities=activities,
            workflow_runner=watchdog,
            interceptors=list(map(Intercepting, outermost + arounds)),
            max_cached_workflows=2 * MAX_TURNS_AT_ONCE,
            tuner=tuner(),
            # This runs workflows on the event loop and not in threads. See `watchdog.py`.
            debug_mode=True,
            workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2 * _POLLERS),
            nonsticky_to_sticky_poll_ratio=0.5,
            activity_task_poller_behavior=PollerBehaviorSimpleMaximum(_POLLERS),
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
            max_heartbeat_throttle_interval=timedelta(milliseconds=100),
            graceful_shutdown_timeout=timedelta(seconds=grace),
        )
        await worker.__aenter__()
        stack.push_async_exit(partial(_stop, worker, grace))
        stack.callback(draining.stop_within, grace)
        stack.callback(asyncio.create_task(keep_warm(store, releases, toolbox, models)).cancel)
        stack.callback(asyncio.create_task(keep_indexed(store)).cancel)
        # The libraries' objects never go, and walking them would stop every turn for a fifth of a second.
        gc.freeze()
        yield


async def _stop(worker: Worker, grace: float, *error: Any) -> None:
    """The SDK can hang in the last step of its shutdown, when it has already stopped taking work."""
    try:
        async with asyncio.timeout(grace + _SHUTDOWN_MARGIN) as limit:
            await worker.__aexit__(*error)
    except TimeoutError:
        if not limit.expired():
            raise
        log.warning("Temporal's worker did not finish shutting down")
