"""Signals, full disks and damaged files, met by the real command line."""

import asyncio
import os
import random
import resource
import signal
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from domains import InputError
from simulation import Results, run_async
from tests.learners import Paid, Wanderer, quick, small_study
from tests.watching import LONG, agent, answers, wait_until


def unbroken_trials(cli, study_file, tmp_path):
    """Finish the run in `out`, run the study afresh, and return both tables of trials."""
    for folder, kind in (("out", None), ("clean", "Wanderer")):
        cli("run", study_file(agent(kind), LONG) if kind else "study.toml", "--output", folder, "--no-report")
        cli("export", folder)
    return [(tmp_path / folder / "trials.csv").read_bytes() for folder in ("out", "clean")]


@pytest.mark.parametrize(("kind", "kills"), [("Paid", 50), ("Wanderer", 3)])
@pytest.mark.slow
def test_sigkills_lose_no_committed_answer_and_change_no_result(
    launch, cli, study_file, tmp_path, kind, kills
):
    rng, committed, asked = random.Random(0), set(), tmp_path / "asked.txt"
    asked.touch()
    study = study_file(agent(kind, 0.01), LONG)
    for _ in range(kills):
        process, size = launch("run", study, "--output", "out", "--no-report"), asked.stat().st_size
        if kind == "Paid" and rng.random() < 0.2:
            time.sleep(rng.uniform(0, 0.8))  # while it starts, locks and registers
        else:
            wait_until(lambda size=size: asked.stat().st_size > size, process)
            time.sleep(rng.uniform(0, 0.1) if kind == "Paid" else rng.uniform(0.6, 1))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        assert committed <= (committed := answers(tmp_path / "out"))
    assert committed
    study_file(agent(kind), LONG)
    resumed, unbroken = unbroken_trials(cli, study_file, tmp_path)
    assert resumed == unbroken
    status = Results(tmp_path / "out").status[0]
    assert status.calls <= status.answered + kills * 20  # at most 20 calls are ever in flight


@pytest.mark.parametrize(("sent", "kind"), [(signal.SIGINT, "Paid"), (signal.SIGTERM, "Wanderer")])
@pytest.mark.slow
def test_an_interrupt_stops_with_every_answer_saved(launch, cli, study_file, tmp_path, sent, kind):
    process = launch(
        *("run", study_file(agent(kind, 0.05), LONG), "--output", "out"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: len(answers(tmp_path / "out")) > 30, process)
    assert "trials" in cli("status", "out")
    assert "Another process" in cli("run", "study.toml", "--output", "out", status=2)
    process.send_signal(sent)
    assert "Interrupted" in process.communicate(timeout=30)[0]
    assert process.returncode == 130
    asked = len((tmp_path / "asked.txt").read_text().split())
    # A paid call in flight is waited for; a free one, of which there are at most 20, is dropped.
    assert 0 <= asked - len(answers(tmp_path / "out")) <= (0 if kind == "Paid" else 20)


@pytest.mark.slow
def test_answers_reach_the_disk_while_a_learner_blocks_the_loop(launch, study_file, tmp_path):
    process = launch("run", study_file(agent("Sleeper", 0.5), "replicates = 100"), "--output", "out")
    wait_until(lambda: answers(tmp_path / "out"), process)
    process.terminate()
    assert process.wait(timeout=30) == 130


@pytest.mark.slow
def test_a_full_disk_gives_a_message_and_spoils_nothing(cli, study_file, tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    study = study_file(agent("Paid"), LONG)
    output = cli("run", study, "--output", "out", status=2, preexec_fn=limit)
    assert "Cannot write out/run.sqlite" in output
    assert answers(tmp_path / "out")
    resumed, unbroken = unbroken_trials(cli, study_file, tmp_path)
    assert resumed == unbroken
    assert "Cannot write out/trials.csv" in cli("export", "out", status=2, preexec_fn=limit)
    assert (tmp_path / "out" / "trials.csv").read_bytes() == unbroken
    assert not list((tmp_path / "out").glob(".*"))


def test_a_folder_that_cannot_be_written_is_refused(cli, study_file, tmp_path):
    # Permissions do not bind root, so root meets a folder that the kernel keeps read-only.
    (tmp_path / "locked").mkdir(mode=0o555)
    folder = "/sys/iicll" if os.geteuid() == 0 else "locked"
    assert f"Cannot write in {folder}" in cli("run", study_file(agent("Paid")), "--output", folder, status=2)
    assert not (tmp_path / "asked.txt").exists()


def newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def scribble(path):
    data = bytearray(path.read_bytes())
    data[-12_000:] = b"\xff" * 12_000
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (newer, "has format 99"),
        (scribble, "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "damaged"),
        (lambda path: path.write_text("not a database at all"), "damaged"),
    ],
)
def test_a_store_that_cannot_be_read_is_named_and_left_alone(tmp_path, harm, message):
    study = small_study({"a": Wanderer()})
    quick(study, tmp_path)
    harm(tmp_path / "run.sqlite")
    before = (tmp_path / "run.sqlite").read_bytes()
    for use in (lambda: quick(study, tmp_path), lambda: Results(tmp_path)):
        with pytest.raises(InputError, match=message):
            use()
    assert (tmp_path / "run.sqlite").read_bytes() == before


async def test_a_stop_waits_for_an_answer_whose_call_has_ended(tmp_path):
    class Tidy(Paid):
        async def choose(self, trial):
            choice = await super().choose(trial)
            has_paid.set()
            await asyncio.sleep(1)  # as when it closes a connection
            return choice

    has_paid = threading.Event()
    study = small_study({"tidy": Tidy()})
    task = asyncio.create_task(run_async(study, tmp_path / "out", progress=False, report=False))
    assert await asyncio.to_thread(has_paid.wait, 60)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    status = Results(tmp_path / "out").status[0]
    assert status.answered == status.outcomes["ok"] > 0
