"""Group commits from a thread of their own, so that the disk and a busy learner never hold each other up."""

import asyncio
import contextvars
import json
import sqlite3
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path
from typing import Any

import structlog

from agents import Choice
from agents.keys import hide_keys_in_name
from domains.stimuli import Integers
from simulation.experiment.generation import Interaction
from simulation.store.migrations import back_up, migrate
from simulation.store.opening import pending_rows
from simulation.store.schema import (
    FILE_NAME,
    FORMAT_VERSION,
    PENDING_FILE_NAME,
    Rows,
    StoreError,
    create_tables,
    format_of,
    insert_rows,
    pack,
    recount_rows,
)

log = structlog.get_logger()

COMMIT_SECONDS = 0.5
# How long a commit waits for other programs' queries: at the start, and during the run.
START_WAIT_SECONDS = 20
RUN_WAIT_SECONDS = 1


class Writer:
    """Appends rows to the store in `folder`, or with no folder to one in memory.

    What is on disk is always a prefix of what was `put`. While another program's query locks the store,
    rows are committed to a second file beside it, which readers also read, and are moved over later.
    """

    def __init__(self, folder: Path | None, on_failure: Callable[[StoreError], None]) -> None:
        self._folder, self._on_failure = folder, on_failure
        self._path = folder / FILE_NAME if folder else Path(":memory:")
        self._queue: deque[tuple[str, Sequence[Any]] | Future[None]] = deque()
        self._unwritten: defaultdict[str, list[Sequence[Any]]] = defaultdict(list)
        self._pending: defaultdict[str, list[Sequence[Any]]] = defaultdict(list)
        self._wake, self._closing = threading.Event(), threading.Event()
        self._close_lock = threading.Lock()
        self._is_closed = False
        self._failure: StoreError | None = None
        context = contextvars.copy_context()  # so that its warnings reach the run's log
        self._thread = threading.Thread(
            target=context.run, args=[self._work], name="iicll-store", daemon=True
        )

    def start(self, discard: Sequence[int] = ()) -> None:
        """Commit the rows so far as one, after removing the `discard`ed chains; then commit as rows come."""
        try:
            # The default rollback journal stays, because WAL mode is unsafe on NFS.
            self._db = sqlite3.connect(
                self._path, START_WAIT_SECONDS, check_same_thread=False, cached_statements=0
            )
        except sqlite3.Error as error:
            raise self._explain(error) from error
        try:
            self._bring_up_to_date(discard)
        except (sqlite3.Error, OSError) as error:
            self._db.close()
            raise self._explain(error) from error
        self._thread.start()

    def _bring_up_to_date(self, discard: Sequence[int]) -> None:
        db = self._db
        if not format_of(db):
            create_tables(db)
        elif format_of(db) < FORMAT_VERSION:
            back_up(db, self._path)
            migrate(db)
        if self._folder:
            with db:
                insert_rows(db, pending_rows(self._folder))
            (self._folder / PENDING_FILE_NAME).unlink(missing_ok=True)
        self._take_queue()
        with db:
            db.executemany("DELETE FROM phases WHERE chain = ?", [[chain] for chain in discard])
            db.executemany("DELETE FROM chains WHERE id = ?", [[chain] for chain in discard])
            insert_rows(db, self._unwritten)
            recount_rows(db)
        self._unwritten.clear()
        self._launch = db.execute("SELECT * FROM launches ORDER BY id DESC LIMIT 1").fetchall()

    def put(self, table: str, row: Sequence[Any]) -> None:
        """Insert or replace a row, within a second. Any thread may call this."""
        self._queue.append((table, row))

    def put_phase(
        self, chain: int, generation: int, phase: int, stimuli: Sequence[Integers], words: Sequence[Integers]
    ) -> None:
        """Put a complete phase, whose `stimuli` and `words` may each come in several parts."""
        self.put(
            "phases", (chain, generation, phase, b"".join(map(pack, stimuli)), b"".join(map(pack, words)))
        )

    def put_answer(
        self, trial: tuple[int, int, int, int], seat: int, stimulus: int, word: int, choice: Choice
    ) -> None:
        """`trial` is the chain's id, the generation, the phase's code and the position."""
        version = None if choice.model_version is None else hide_keys_in_name(str(choice.model_version))
        details = (_by_label(choice.log_probs), version, _by_label(choice.probabilities))
        self.put("answers", (*trial, stimulus, word, *details, seat))

    def put_interactions(self, chain: int, generation: int, interactions: Sequence[Interaction]) -> None:
        """Put consecutive interactions as one row."""
        columns = zip(*((e.target, e.word, e.candidates, e.chosen) for e in interactions), strict=True)
        self.put("interactions", (chain, generation, interactions[0].index, *map(pack, columns)))

    async def durable(self) -> None:
        """Return once everything put so far is on disk."""
        committed: Future[None] = Future()
        self._queue.append(committed)
        if self._closing.is_set():
            raise StoreError(f"{self._path} has been closed.")
        self._wake.set()
        await asyncio.wrap_future(committed)

    def close(self) -> None:
        """Commit what is left, and raise if any of it could not be written. Any thread may call this."""
        with self._close_lock:
            if not self._is_closed:
                self._closing.set()
                self._wake.set()
                self._thread.join()
                self._commit()
                self._db.close()
                self._is_closed = True
        if self._failure:
            raise self._failure

    def _work(self) -> None:
        while not self._closing.is_set():
            self._wake.wait(COMMIT_SECONDS)
            self._wake.clear()
            self._commit()

    def _take_queue(self) -> list[Future[None]]:
        """Move the queued rows to `_unwritten`, and return the callers who wait for them."""
        waiting = []
        for _ in range(len(self._queue)):
            item = self._queue.popleft()
            if not isinstance(item, Future):
                self._unwritten[item[0]].append(item[1])
            elif item.set_running_or_notify_cancel():
                waiting.append(item)
        return waiting

    def _commit(self) -> None:
        waiting = self._take_queue()
        try:
            if self._pending:
                self._set_aside()
                self._move_pending_rows()
            elif self._unwritten and not self._try_to_insert(self._unwritten, RUN_WAIT_SECONDS):
                self._set_aside()
                log.warning(
                    f"another program is holding a query open on {FILE_NAME}, so new answers are being saved "
                    f"in {PENDING_FILE_NAME}. Keep the two files together until a run has removed the second"
                )
        except Exception as error:
            # The rows stay, so each later commit tries them again.
            self._failure = self._explain(error)
            self._on_failure(self._failure)
            for future in waiting:
                future.set_exception(self._failure)
        else:
            self._unwritten.clear()
            self._failure = None
            for future in waiting:
                future.set_result(None)

    def _try_to_insert(self, rows: Rows, seconds: float) -> bool:
        """Commit rows to the store, unless it is still locked after that many seconds."""
        self._db.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
        try:
            with self._db:
                self._db.execute("BEGIN EXCLUSIVE")
                insert_rows(self._db, rows)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        return True

    def _set_aside(self) -> None:
        if not self._unwritten:
            return
        with closing(sqlite3.connect(self._path.with_name(PENDING_FILE_NAME), START_WAIT_SECONDS)) as db:
            if not format_of(db):
                create_tables(db)
            with db:
                # The launch's row tells a reader which store these rows belong to.
                insert_rows(db, {"launches": self._launch, **self._unwritten})
        for table, rows in self._unwritten.items():
            self._pending[table] += rows
        self._unwritten.clear()

    def _move_pending_rows(self) -> None:
        if self._try_to_insert(self._pending, seconds=0):
            self._path.with_name(PENDING_FILE_NAME).unlink(missing_ok=True)
            self._pending.clear()

    def _explain(self, error: Exception) -> StoreError:
        advice = "Check the disk space and the folder's permissions"
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            advice = "Another program has a query open on it: close that"
        return StoreError(
            f"Cannot write {self._path}: {error}. What it already holds is safe. "
            f"{advice}, then run the same command again."
        )


def _by_label(numbers: Mapping[str, float] | None) -> str | None:
    return json.dumps({str(label): float(number) for label, number in numbers.items()}) if numbers else None
