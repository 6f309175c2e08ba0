"""The folder in which the embedded stack keeps everything."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from playcall.core.errors import SetupError

DEFAULT_DATA = Path(".playcall")
STORE = "playcall.db"
TEMPORAL = "temporal.db"
LOG = "playcall.log"
_LOCK = "playcall.lock"
_ADDRESS = "temporal.address"


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and keep other stacks out of it until this process ends, even by a kill."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not any(folder.iterdir()):
                folder.chmod(0o700)
                (folder / ".gitignore").write_text("*\n")
            held.enter_context(FileLock(folder / _LOCK, timeout=0.2))
            (folder / _ADDRESS).unlink(missing_ok=True)
            for name in (STORE, LOG):  # They are private even in a folder that is not.
                (folder / name).touch(0o600)
        except Timeout:
            raise SetupError(
                f"Another Playcall command is using the data folder {folder}. "
                "Stop it, or give this one a folder of its own with --data DIR."
            ) from None
        except OSError as error:
            raise SetupError(
                f"{folder} cannot be the data folder: {error.strerror}. Choose another with --data DIR."
            ) from error
        yield


def publish_temporal(folder: Path, address: str, task_queue: str) -> None:
    (folder / _ADDRESS).write_text(f"{address} {task_queue}")


def running_temporal(folder: Path) -> tuple[str, str] | None:
    """The HOST:PORT and the task queue of the stack that is running on this folder, if one is."""
    from filelock import FileLock, Timeout

    if not (folder / _ADDRESS).exists():
        return None
    try:
        with FileLock(folder / _LOCK, blocking=False):
            return None
    except Timeout:
        address, _, task_queue = (folder / _ADDRESS).read_text().partition(" ")
        return address, task_queue


def own_task_queue(folder: Path) -> str:
    """On a Temporal server that others use, our worker must not be handed conversations of another store."""
    file = folder / "temporal.queue"
    if not file.exists():
        file.write_text(f"playcall-{uuid.uuid4().hex[:12]}")
    return file.read_text().strip()


def is_own_file(folder: Path, file: Path) -> bool:
    """Whether the stack itself writes this file. The data folder may well lie inside the agent's."""
    return file.stem in ("playcall", "temporal") and file.parent == folder.resolve()
