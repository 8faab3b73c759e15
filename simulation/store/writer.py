"""Group commits from a thread of their own, so that the disk and a busy learner never hold each other up."""

import asyncio
import sqlite3
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from itertools import chain
from pathlib import Path
from typing import Any

from simulation.store.schema import TABLES, StoreError

COMMIT_SECONDS = 0.5
LOCK_WAIT_SECONDS = 600
ROWS_PER_STATEMENT = 2000


class Writer:
    """Appends rows to the store. What is on disk is always a prefix of what was `put`."""

    def __init__(self, path: Path | str, on_failure: Callable[[StoreError], None]) -> None:
        self._path, self._on_failure = path, on_failure
        self._queue: deque[tuple[str, Sequence[Any]] | Future[None]] = deque()
        self._rows: defaultdict[str, list[Sequence[Any]]] = defaultdict(list)
        self._wake = threading.Event()
        self._closing = False
        self._failure: StoreError | None = None
        try:
            # The default rollback journal stays: WAL mode is unsafe on NFS.
            self._db = sqlite3.connect(
                path, timeout=LOCK_WAIT_SECONDS, check_same_thread=False, cached_statements=0
            )
            if not self._db.execute("PRAGMA user_version").fetchone()[0]:
                self._db.executescript(TABLES)
        except sqlite3.Error as error:
            raise self._explain(error) from error
        self._thread = threading.Thread(target=self._work, name="iicll-store", daemon=True)

    def start(self, discard: Sequence[int] = ()) -> None:
        """Commit the rows so far as one, after removing the `discard`ed chains; then commit as rows come."""
        self._commit(discard)
        if self._failure:
            self._db.close()
            raise self._failure
        self._thread.start()

    def put(self, table: str, row: Sequence[Any]) -> None:
        """Insert or replace a row, within a second."""
        self._queue.append((table, row))

    async def durable(self) -> None:
        """Return once everything put so far is on disk."""
        committed: Future[None] = Future()
        self._queue.append(committed)
        self._wake.set()
        await asyncio.wrap_future(committed)

    def close(self) -> None:
        """Commit what is left, and raise if any of it could not be written."""
        self._closing = True
        self._wake.set()
        self._thread.join()
        self._commit()
        self._db.close()
        if self._failure:
            raise self._failure

    def _work(self) -> None:
        while not self._closing:
            self._wake.wait(COMMIT_SECONDS)
            self._wake.clear()
            self._commit()

    def _commit(self, discard: Sequence[int] = ()) -> None:
        waiting = []
        for _ in range(len(self._queue)):
            item = self._queue.popleft()
            if not isinstance(item, Future):
                self._rows[item[0]].append(item[1])
            elif item.set_running_or_notify_cancel():
                waiting.append(item)
        try:
            with self._db:
                for chain_id in discard:
                    self._db.execute("DELETE FROM phases WHERE chain = ?", [chain_id])
                    self._db.execute("DELETE FROM chains WHERE id = ?", [chain_id])
                for table, rows in self._rows.items():
                    self._insert(table, rows)
        except Exception as error:
            # The rows stay, so each later commit tries them again.
            self._failure = self._explain(error)
            self._on_failure(self._failure)
            for future in waiting:
                future.set_exception(self._failure)
        else:
            self._rows.clear()
            self._failure = None
            for future in waiting:
                future.set_result(None)

    def _insert(self, table: str, rows: list[Sequence[Any]]) -> None:
        # Many rows to a statement: `executemany` gives up the interpreter lock at each row, and a busy
        # event loop then keeps it for milliseconds.
        slots = f"({','.join('?' * len(rows[0]))})"
        for first in range(0, len(rows), ROWS_PER_STATEMENT):
            some = rows[first : first + ROWS_PER_STATEMENT]
            statement = f"INSERT OR REPLACE INTO {table} VALUES {','.join([slots] * len(some))}"
            self._db.execute(statement, list(chain.from_iterable(some)))

    def _explain(self, error: Exception) -> StoreError:
        return StoreError(
            f"Cannot write {self._path}: {error}. What it already holds is safe. "
            "Check the disk space and the folder's permissions, then run the same command again."
        )
