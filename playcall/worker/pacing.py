"""How much work a worker takes on.

A workflow task that is not answered in time is run again, model call and all, which adds to the overload that
caused it. So a busy worker leaves new tasks in Temporal's queue, where they wait unharmed or go to another.
"""

from datetime import timedelta

from temporalio.worker import (
    FixedSizeSlotSupplier,
    ResourceBasedSlotConfig,
    ResourceBasedSlotSupplier,
    ResourceBasedTunerConfig,
    WorkerTuner,
)

# A turn holds its workflow task and one activity for as long as the model takes.
MAX_TURNS_AT_ONCE = 1200
_TAKEN_FREELY = 64
_PAUSE = timedelta(milliseconds=12)
"""Between further tasks. Most of a turn's work comes seconds after it starts, so the CPU's load warns too late."""


def tuner() -> WorkerTuner:
    paced = ResourceBasedSlotSupplier(
        ResourceBasedSlotConfig(_TAKEN_FREELY, MAX_TURNS_AT_ONCE, ramp_throttle=_PAUSE),
        ResourceBasedTunerConfig(target_memory_usage=1, target_cpu_usage=0.9),
    )
    fixed = FixedSizeSlotSupplier(MAX_TURNS_AT_ONCE)
    return WorkerTuner.create_composite(
        workflow_supplier=paced, activity_supplier=fixed, local_activity_supplier=fixed, nexus_supplier=fixed
    )
