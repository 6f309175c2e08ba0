"""Watches workflow code for two faults: running for ever, and failing the same workflow task again and again.

Workflows run on the worker's event loop, which the SDK does only in `debug_mode`, where its own deadlock
detector is off. docs/design/architecture.md has the measured reason.
"""

import asyncio
import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from temporalio.bridge.proto.workflow_activation import RemoveFromCache, WorkflowActivation
from temporalio.bridge.proto.workflow_completion import WorkflowActivationCompletion
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, WorkflowInstance, WorkflowInstanceDetails
from temporalio.workflow import Info

from playcall.core import metrics
from playcall.core.concurrency import attempt
from playcall.store.engine_version import outdated
from playcall.store.recovery.disagreement import STUCK
from playcall.store.store import Store
from playcall.temporal.recovery import failing_for, give_up
from playcall.workflows.contract import CONVERSATION

TICK = 0.25
MAX_TICKS = 8
"""Ticks are counted, not seconds, so that a frozen machine, which stops this thread too, is no deadlock."""
MIN_WINDOW = 60
"""Seconds of retries that a workflow task gets, even with no rollback window."""
_TASK_FAILED = (RemoveFromCache.NONDETERMINISM, RemoveFromCache.LANG_FAIL)


class Deadlock(Exception):
    """Raised inside workflow code that has not yielded in time."""


class Watchdog(UnsandboxedWorkflowRunner):
    """Runs workflows outside the sandbox: they run none of an author's code, and tests replay them all inside it."""

    def __init__(self, temporal: Client, store: Store, rollback_window: float) -> None:
        self._temporal, self._store, self._window = temporal, store, max(rollback_window, MIN_WINDOW)
        self._tasks: set[asyncio.Task[None]] = set()
        self._lock = threading.Lock()
        self._ticks: int | None = None
        """For how long workflow code has been running. None while none is."""

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()
        threading.Thread(target=self._watch, args=(threading.get_ident(), stop), daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        instance = super().create_instance(det)
        activate = instance.activate

        def watched(act: WorkflowActivation) -> WorkflowActivationCompletion:
            if act.jobs and act.jobs[0].remove_from_cache.reason in _TASK_FAILED:
                task = asyncio.create_task(attempt(lambda: self._task_failed(det.info)))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
            self._ticks = 0
            try:
                return activate(act)
            finally:
                with self._lock:
                    self._ticks = None

        instance.activate = watched  # type: ignore[method-assign]
        return instance

    def _watch(self, thread: int, stop: threading.Event) -> None:
        while not stop.wait(TICK):
            with self._lock:
                if self._ticks is not None:
                    self._ticks += 1
                    if self._ticks % MAX_TICKS == 0:
                        ctypes.pythonapi.PyThreadState_SetAsyncExc(
                            ctypes.c_ulong(thread), ctypes.py_object(Deadlock)
                        )

    async def _task_failed(self, info: Info) -> None:
        """Temporal retries the task for ever, which suits a rollback but not a customer. So the wait has an end."""
        metrics.ENGINE_FAILURES.labels("workflow_task").inc()
        # A newer worker may be able to run what an outdated one cannot.
        if outdated(self._store) or info.workflow_type not in (CONVERSATION, "playbook", "flow"):
            return
        if await failing_for(self._temporal, info.workflow_id, info.run_id) > self._window:
            await give_up(self._temporal, self._store, info.workflow_id.split("/")[1], STUCK)
