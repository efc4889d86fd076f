"""A SQLite file shared between threads."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_waveseg.errors import AnalysisError


class Database:
    """Keeps SQLite's rollback journal, which unlike its write-ahead log works on network drives."""

    def __init__(self, path: Path | None) -> None:
        """Without a path, the database is a scratch file that is gone when closed."""
        self._path = path
        self._lock = threading.RLock()
        with self._explained():
            self._connection = sqlite3.connect(path or "", check_same_thread=False, timeout=30)
            self._connection.execute("PRAGMA trusted_schema = OFF")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """What the block writes is on disk when it ends, or not at all."""
        with self._lock, self._explained(), self._connection:
            yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise AnalysisError(f"{self._path or 'The scratch folder'}: {error}.") from error
