"""The calls that make a run: from a study, blocking or async, or from other runs."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from agents.keys import hiding_keys_in_errors
from domains import InputError
from simulation.analysis.results import TABLES, Results, adopt_tables
from simulation.analysis.scorer import Scorer
from simulation.analysis.solving import BackgroundBound
from simulation.files import check_outputs, report_files
from simulation.runtime.launch import Launch, LaunchOptions
from simulation.runtime.signals import block_on
from simulation.store import StoredRun
from simulation.store.merging import merge_stores
from simulation.store.schema import FILE_NAME
from simulation.study.keeping import copy_kept_studies, is_kept_study
from simulation.study.loading import as_study
from simulation.study.objects import Study

OUTPUT = Path("runs/out")


def run(
    study: Study | str | Path,
    output: str | Path | None = None,
    *,
    agents: Sequence[str] = (),
    cluster: str | None = None,
    progress: bool = True,
    report: bool = True,
    accept_code_change: bool = False,
    wait: bool = False,
) -> Results:
    """Run or resume a study, or a study file, into `output` (by default `runs/out/<name>`).

    `agents` picks some by name, and `cluster` is a Ray address or "local". Bad input raises `InputError`.
    `accept_code_change` lets an agent of your own go on although its code has been edited.
    With `wait`, a hosted agent sleeps through a spent daily quota rather than stop.
    After a budget, a quota or a chain stops it early, the results have `finished` false.
    It works inside a running event loop too, such as a notebook's.
    """
    options = LaunchOptions(output, agents, cluster, progress, accept_code_change, wait)
    launch, bound = _launch(study, options, report)
    with hiding_keys_in_errors(), launch, bound:
        block_on(launch.run(), launch)
        return _finish(launch, bound, report)


async def run_async(
    study: Study | str | Path,
    output: str | Path | None = None,
    *,
    agents: Sequence[str] = (),
    cluster: str | None = None,
    progress: bool = True,
    report: bool = True,
    accept_code_change: bool = False,
    wait: bool = False,
) -> Results:
    """As `run`, on the caller's event loop. Cancelling it saves what was answered."""
    options = LaunchOptions(output, agents, cluster, progress, accept_code_change, wait)
    launch, bound = await asyncio.to_thread(_launch, study, options, report)
    with hiding_keys_in_errors(), launch, bound:
        task = asyncio.create_task(launch.run())
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            launch.interrupt()
            try:
                await asyncio.shield(task)
            finally:
                launch.abandon()  # after a second cancellation, this saves what it can
            raise
        return await asyncio.to_thread(_finish, launch, bound, report)


@hiding_keys_in_errors()
def merge(
    folders: Sequence[str | Path], output: str | Path, *, agents: Sequence[str] = (), report: bool = True
) -> Results:
    """Make a new run in `output` from the agents of the runs in `folders`, or from those named in `agents`.

    The runs must share their seed, domain and design. They are only read, and may still be going on.
    """
    sources, folder = [Path(each) for each in folders], Path(output)
    _check_outputs(folder, report)
    merge_stores(sources, folder, agents)
    for source in sources:
        copy_kept_studies(source, folder)
    return _write_outputs(folder, report)


@hiding_keys_in_errors()
def _launch(
    source: Study | str | Path, options: LaunchOptions, report: bool
) -> tuple[Launch, BackgroundBound]:
    study = as_study(source)
    if not options.output and study.file and _lies_beside_its_run(study.file):
        options = evolve(options, output=study.file.parent)
    folder = Path(options.output or OUTPUT / study.name)
    _check_outputs(folder, report)
    scorer = Scorer.of_domain(study.domain, study.scoring)
    bound = BackgroundBound(scorer.solve_bound, len(scorer.need), options.progress)
    return Launch(study, scorer, folder, options), bound


def _lies_beside_its_run(file: Path) -> bool:
    """Whether a study file is the one kept in a run's folder, which may have travelled without its list."""
    if is_kept_study(file):
        return True
    if not (file.parent / FILE_NAME).exists() or (OUTPUT / file.stem / FILE_NAME).exists():
        return False
    return any(
        launch["study"] == file.stem for launch in StoredRun.open(file.parent, missing_ok=True).launches
    )


def _check_outputs(folder: Path, report: bool) -> None:
    """Refuse now, before anything is spent, if the run would replace a file of the user's."""
    names = ["events.jsonl", "run.lock", *(f"{table}.csv" for table in TABLES)]
    if report:
        names += report_files(folder)
    adopt_tables(folder)
    check_outputs(folder, names)


def _finish(launch: Launch, bound: BackgroundBound, report: bool) -> Results:
    if launch.state.failure:
        with suppress(InputError):  # a full disk must not hide the failure that it caused
            _write_outputs(launch.folder, False, bound)
        raise launch.state.failure
    return _write_outputs(launch.folder, report, bound)


def _write_outputs(folder: Path, report: bool, bound: BackgroundBound | None = None) -> Results:
    results = Results(folder)
    if bound and (solved := bound.result()):
        results.scorer.use_bound(solved)
    results.write_tables()
    if report:
        from simulation.reporting import write_report

        write_report([results])
    return results
