"""Signals while slow paid calls are in flight, met by the real command line."""

import os
import pty
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from simulation import Results
from simulation.runtime import signals
from tests.simulation.conftest import ROOT
from tests.watching import LONG, agent, answers, asked, wait_until

HELD = '[agents.a]\nkind = "tests.learners:Held"\nrelease = "go"\nlog = "asked.txt"\n'


@pytest.fixture
def in_flight(launch, study_file, tmp_path):
    """Start a run whose paid calls each take `seconds`, and return once the first are under way."""

    def start(seconds, chains=LONG, **options):
        study = study_file(agent("Paid", seconds), chains)
        process = launch("run", study, "--output", "out", "--no-report", **options)
        wait_until(lambda: asked(tmp_path), process)
        return process

    return start


def assert_nothing_paid_for_is_lost(tmp_path):
    status = Results(tmp_path / "out").status[0]
    assert status.answered == status.outcomes["ok"] == asked(tmp_path) > 0


def test_a_signal_that_is_delivered_twice_counts_once_and_a_deliberate_second_one_counts(monkeypatch):
    moments = iter([5.0, 5.2, 5.3])
    monkeypatch.setattr(signals, "time", SimpleNamespace(monotonic=lambda: next(moments)))
    interrupts = []
    with signals._signals_as_interrupts():
        for delivery in ("first", "echo", "second"):
            try:
                signal.raise_signal(signal.SIGTERM)
            except KeyboardInterrupt:
                interrupts.append(delivery)
    assert interrupts == ["first", "second"]


@pytest.mark.slow
def test_sigterm_waits_for_slow_replies_and_says_so(in_flight, tmp_path):
    process = in_flight(8)
    process.terminate()
    assert "Waiting for the paid calls in flight" in process.communicate(timeout=60)[0]
    assert process.returncode == 130
    assert_nothing_paid_for_is_lost(tmp_path)


@pytest.mark.parametrize("second", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.slow
def test_a_second_signal_stops_at_once(in_flight, tmp_path, second):
    process = in_flight(300, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    process.terminate()
    assert "Waiting" in process.stdout.readline()
    time.sleep(0.3)
    process.send_signal(second)
    assert process.wait(timeout=60) == 130
    assert Results(tmp_path / "out").status[0].calls >= asked(tmp_path)  # they still count against a budget


@pytest.mark.slow
def test_a_closed_terminal_loses_no_call_in_flight(study_file, tmp_path):
    terminal, device = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "simulation", "run", study_file(HELD, LONG), "--output", "out"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        preexec_fn=lambda: (signal.signal(signal.SIGHUP, signal.SIG_DFL), os.login_tty(device)),
    )
    try:
        wait_until(lambda: asked(tmp_path), process)
        os.close(device)
        os.close(terminal)
        time.sleep(0.5)
        process.send_signal(signal.SIGHUP)  # the shell passes one on too
        (tmp_path / "go").touch()
        assert process.wait(timeout=60) == 130
    finally:
        process.kill()
    assert_nothing_paid_for_is_lost(tmp_path)


@pytest.mark.slow
def test_under_nohup_a_run_goes_on(in_flight, tmp_path):
    process = in_flight(0.05, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.send_signal(signal.SIGHUP)
    wait_until(lambda: len(answers(tmp_path / "out")) > 100, process)
