"""The two calls that run a study: one async, one blocking."""

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from domains import InputError
from simulation.analysis.results import TABLES, Results
from simulation.files import check_outputs, report_files
from simulation.runtime.launch import Launch
from simulation.study.loading import as_study
from simulation.study.objects import Study

T = TypeVar("T")
OUTPUT = Path("runs/out")
# A learner that blocks the loop cannot be made to stop. Its earlier answers are on disk by then.
GIVE_UP_SECONDS = 6.0


def run(
    study: Study | str | Path,
    output: str | Path | None = None,
    *,
    agents: Sequence[str] = (),
    cluster: str | None = None,
    progress: bool = True,
    report: bool = True,
) -> Results:
    """Run or resume a study, or a study file, into `output` (by default `runs/out/<name>`).

    `agents` picks some by name, and `cluster` is a Ray address or "local". Bad input raises `InputError`.
    After a budget, a quota or a chain stops it early, the results have `finished` false.
    It works inside a running event loop too, such as a notebook's.
    """
    with _launch(study, output, agents, cluster, progress, report) as launch:
        block_on(launch.run(), launch.interrupt)
        return _finish(launch, report)


async def run_async(
    study: Study | str | Path,
    output: str | Path | None = None,
    *,
    agents: Sequence[str] = (),
    cluster: str | None = None,
    progress: bool = True,
    report: bool = True,
) -> Results:
    """As `run`, on the caller's event loop. Cancelling it saves what was answered."""
    with await asyncio.to_thread(_launch, study, output, agents, cluster, progress, report) as launch:
        task = asyncio.create_task(launch.run())
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            launch.interrupt()
            await task
            raise
        return await asyncio.to_thread(_finish, launch, report)


def _launch(
    source: Study | str | Path,
    output: str | Path | None,
    only: Sequence[str],
    cluster: str | None,
    progress: bool,
    report: bool,
) -> Launch:
    study = as_study(source)
    folder = Path(output or OUTPUT / study.name)
    _check_outputs(folder, report)
    return Launch(study, folder, only, cluster, progress)


def _check_outputs(folder: Path, report: bool) -> None:
    """Refuse now, before anything is spent, if the run would replace a file of the user's."""
    names = ["events.jsonl", "run.lock", *(f"{table}.csv" for table in TABLES)]
    if report:
        names += report_files(folder)
    check_outputs(folder, names)


def _finish(launch: Launch, report: bool) -> Results:
    if launch.failure:
        with suppress(InputError):  # a full disk must not hide the failure that it caused
            Results(launch.folder).write_tables()
        raise launch.failure
    results = Results(launch.folder)
    results.write_tables()
    if report:
        from simulation.reporting import write_report

        write_report([results])
    return results


def block_on(work: Coroutine[Any, Any, T], interrupt: Callable[[], None] | None = None) -> T:
    """Run `work` on a loop in another thread, which leaves this one free for its own loop and for signals."""
    outcome: Future[T] = Future()

    def host() -> None:
        try:
            outcome.set_result(asyncio.run(work))
        except BaseException as error:
            outcome.set_exception(error)

    with _terminate_as_interrupt():
        threading.Thread(target=host, name="iicll-loop", daemon=True).start()
        try:
            # A signal that the system hands to another thread does not end an untimed wait.
            while not wait([outcome], timeout=0.2).done:
                pass
        except KeyboardInterrupt:
            if interrupt:
                interrupt()
                wait([outcome], timeout=GIVE_UP_SECONDS)
            raise
    return outcome.result()


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """Let SIGTERM, which schedulers send, act as Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous or signal.SIG_DFL)
