"""What a worker shares among its activities."""

from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from temporalio.client import Client

from playcall.activities.tools import ToolActivities
from playcall.models.by_name import Models
from playcall.models.ranking.embedder import Embedder
from playcall.store.releases import Releases
from playcall.store.store import Store
from playcall.tools.toolbox import Toolbox

Activities = list[Callable[..., Any]]


@dataclass(frozen=True, kw_only=True)
class Parts:
    temporal: Client
    task_queue: str
    environ: Mapping[str, str]
    store: Store
    releases: Releases
    embedder: Embedder | None
    models: Models
    toolbox: Toolbox
    tools: ToolActivities
    stack: AsyncExitStack
    """Closed after the worker has stopped."""
