"""Embeddings kept on disk under the hash of their text, so that only new texts cost anything."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import structlog
from numpy.typing import NDArray

from playcall.activities.ranking.embedder import Encoder

log = structlog.get_logger()


class VectorCache:
    """Workers may share the folder, and it may be deleted at any time. Use it from one thread."""

    def __init__(self, folder: Path | None, encoder: Encoder) -> None:
        self._encoder = encoder
        self._database: sqlite3.Connection | None = None
        if folder is not None:
            try:
                folder.mkdir(parents=True, exist_ok=True)
                self._database = sqlite3.connect(folder / f"vectors-{encoder.identity}.sqlite")
                self._database.execute("CREATE TABLE IF NOT EXISTS vectors (hash BLOB PRIMARY KEY, vector)")
            except (OSError, sqlite3.Error) as error:
                self._give_up(error)

    def vectors(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        hashes = [hashlib.sha256(text.encode(errors="replace")).digest() for text in texts]
        known: dict[bytes, bytes] = {}
        if self._database:
            marks = ",".join("?" * len(hashes))
            with suppress(sqlite3.Error):
                known.update(self._database.execute(f"SELECT * FROM vectors WHERE hash IN ({marks})", hashes))
        new = {
            key: self._encoder.encode(text).tobytes()
            for key, text in zip(hashes, texts, strict=True)
            if key not in known
        }
        if self._database and new:
            try:
                with self._database:
                    self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
            except sqlite3.Error as error:
                self._give_up(error)
        known |= new
        return [np.frombuffer(known[key], np.float32) for key in hashes]

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _give_up(self, error: Exception) -> None:
        log.warning("embeddings cannot be cached, and will be computed at each start", cause=str(error))
        self.close()
