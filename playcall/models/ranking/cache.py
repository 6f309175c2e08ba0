"""Results kept on disk under the hash of their input, so that only new content costs anything."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from playcall.core.logs import log


class ContentCache:
    """Workers may share the file, and it may be deleted at any time. Without one, nothing is kept."""

    def __init__(self, file: Path | None) -> None:
        self._file = file

    def results(self, contents: Sequence[bytes], compute: Callable[[int], bytes]) -> list[bytes]:
        """One result for each content. `compute` is given the positions of those that are not yet known."""
        keys = [hashlib.sha256(content).digest() for content in contents]
        known = dict(self._run(f"SELECT * FROM results WHERE key IN ({','.join('?' * len(keys))})", [keys]))
        if new := {key: compute(position) for position, key in enumerate(keys) if key not in known}:
            self._run("INSERT OR IGNORE INTO results VALUES (?, ?)", list(new.items()))
            known |= new
        return [known[key] for key in keys]

    def _run(self, statement: str, arguments: Sequence[Sequence[bytes]]) -> list[tuple[bytes, bytes]]:
        if self._file is None:
            return []
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, result BLOB)")
                return [row for values in arguments for row in database.execute(statement, values)]
        except (OSError, sqlite3.Error) as error:
            log.warning(
                "cannot use the cache, so indexing starts afresh", file=str(self._file), cause=str(error)
            )
            self._file = None
            return []
