"""Whole studies through the engine, the store and the command line."""

import io
import json
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from attrs import evolve
from pandas.testing import assert_frame_equal
from PIL import Image

import simulation
from agents import Prices, SlidingWindow
from domains import InputError, ShepardCircles, WCSColors
from simulation import Budget, Chains, Results, Scoring, Study
from simulation.reporting import methods_of
from tests.agents.hosted.rig import (
    SMALL_STUDY_TRIALS,
    command,
    gemini_agent,
    openai_agent,
    run,
    small_study,
    write_study,
    write_table,
)
from tests.fakes import KEY, FakeGemini, FakeOpenAI, Response, mixed, scripted
from tests.fakes.gemini import PER_DAY, error, quota_error


def clean_trials(back_end_server, make_agent, folder, **design):
    with back_end_server() as server:
        return run(small_study(folder, {"a": make_agent(server)}, **design), folder / "clean").trials


def one_chain(domain, agent):
    chains = Chains(vocabulary_sizes=[3], replicates=1, generations=1, examples_per_word=1)
    return Study(
        domain=domain, agents={"a": agent}, chains=chains, scoring=Scoring(need="uniform", references=[])
    )


def test_a_pilot_makes_the_calls_that_it_announces_and_prices_the_study(tmp_path, capsys):
    with FakeGemini() as server:
        study = small_study(tmp_path, {"a": gemini_agent(server, prices=Prices(input=1, output=10))})
        pilot = simulation.pilot(study, tmp_path / "pilot")
        assert f"{len(server.calls)} calls in all" in capsys.readouterr().out
        billed = run(study, tmp_path / "run").status[0].cost
    assert pilot.table.held_out_calibrated.isna().all()
    assert pilot.plan.forecasts[0].cost == pytest.approx(billed, rel=0.1)


def test_a_stopped_pilots_checks_and_lost_calls_do_not_inflate_the_forecast(tmp_path):
    with FakeOpenAI() as server:
        study = small_study(tmp_path, {"a": openai_agent(server, prices=Prices(input=1, output=10))})
        stopped = simulation.pilot(evolve(study, budget=Budget(max_calls=5)), tmp_path / "pilot")
        billed = run(study, tmp_path / "run").status[0].cost
    assert not stopped.finished
    assert stopped.plan.forecasts[0].cost == pytest.approx(billed, rel=0.2)
    with closing(sqlite3.connect(tmp_path / "pilot" / "run.sqlite")) as db, db:  # as a kill leaves a call
        db.execute("UPDATE calls SET chain = 1, outcome = 'open', input = 9000, output = 8192 WHERE id = 1")
    assert (
        simulation.plan(study, pilot=tmp_path / "pilot").forecasts[0].cost == stopped.plan.forecasts[0].cost
    )


@pytest.mark.slow
def test_a_colour_chain_stores_the_prompts_that_were_sent_and_their_answers(tmp_path):
    with FakeGemini() as server:
        results = run(one_chain(WCSColors(), gemini_agent(server, memory=SlidingWindow(3))), tmp_path)
    sent = {tuple(call.prompt): call.label for call in server.calls}
    stored = {tuple(m.text for m in row["messages"]): row["label"] for row in results.prompts()}
    assert results.finished
    assert len(server.calls) == 3 + 330
    assert stored == sent
    assert max(map(len, sent)) == 2 + 2 * 3 + 1
    paragraph = methods_of(results).paragraph
    assert "model_version = served-1" in paragraph
    assert "forecast" not in paragraph


@pytest.mark.slow
def test_a_shepard_chain_sends_images(back_end, tmp_path):
    with back_end.server() as server:
        results = run(one_chain(ShepardCircles(), back_end.agent(server)), tmp_path)
    images = {part for call in server.calls for part in call.prompt if isinstance(part, bytes)}
    assert results.finished
    assert len(images) == 64
    assert Image.open(io.BytesIO(images.pop())).size == (480, 480)
    produced = results.trials.query("phase == 'production'")
    assert list(produced["label"]) == [call.label for call in server.calls[-64:]]


@pytest.mark.slow
def test_mixed_failures_change_no_result_and_pass_no_limit(back_end, tmp_path):
    failures = mixed(back_end.replies.FAULTS + back_end.replies.UNUSABLE, share=0.3)
    design = {"replicates": 8, "generations": 1}
    with back_end.server(failures, limit=110, window=2) as server:
        agent = back_end.agent(server, requests_per_minute=2400)
        results = run(small_study(tmp_path, {"a": agent}, **design), tmp_path / "out")
    (status,) = results.status
    assert_frame_equal(results.trials, clean_trials(back_end.server, back_end.agent, tmp_path, **design))
    assert status.calls == len(server.calls)
    assert status.calls - status.outcomes["ok"] > 0.2 * status.calls
    assert status.invalid
    # The server's limit leaves room for a busy machine's jitter; test_limiter.py has the exact bound.
    assert not server.over_limit


def test_the_plan_counts_the_calls_and_the_status_prices_them(back_end, tmp_path):
    with back_end.server() as server:
        agent = back_end.agent(server, prices=Prices(input=2, output=10))
        study = small_study(tmp_path, {"a": agent}, vocabulary_sizes=[2, 3], generations=1)
        (forecast,) = simulation.plan(study).forecasts
        assert not server.calls
        (status,) = run(study, tmp_path / "out").status
        assert forecast.calls == status.calls == len(server.calls)
        assert status.cost == pytest.approx(sum(call.tokens * 2 + 7 * 10 for call in server.calls) / 1e6)
        run(study, tmp_path / "out")
        assert len(server.calls) == forecast.calls
        (forecast,) = simulation.plan(study, probe=True).forecasts
    assert len(server.calls) == forecast.calls + 1 + back_end.setup_calls
    assert forecast.probe.startswith(server.calls[-1].label)


def test_two_chains_with_one_prompt_make_two_calls(tmp_path):
    with FakeGemini() as server:
        study = small_study(
            tmp_path, {name: gemini_agent(server) for name in "ab"}, replicates=1, generations=1
        )
        run(study, tmp_path / "out")
    bodies = [str(call.body) for call in server.calls]
    assert len(bodies) == 2 * 16
    assert all(bodies.count(body) >= 2 for body in bodies)


def test_max_calls_holds_across_resumes_and_counts_failures(back_end, tmp_path):
    with back_end.server(mixed(back_end.replies.FAULTS, share=0.2)) as server:
        for most in (0, 7, 7, 30, None):
            study = small_study(tmp_path, {"a": back_end.agent(server)}, Budget(max_calls=most))
            results = run(study, tmp_path / "out")
            assert results.finished == (most is None)
            assert most in (None, len(server.calls))
    assert_frame_equal(results.trials, clean_trials(back_end.server, back_end.agent, tmp_path))


def test_agents_on_one_model_are_planned_under_one_limit_and_probed_within_one_budget(tmp_path):
    with FakeGemini() as server:
        agents = {f"a{rate}": gemini_agent(server, requests_per_minute=rate) for rate in (60, 6000)}
        study = small_study(tmp_path, agents, Budget(max_calls=1))
        assert [f.seconds for f in simulation.plan(study).forecasts] == [2 * SMALL_STUDY_TRIALS] * 2
        with pytest.raises(InputError, match="budget"):
            simulation.plan(study, probe=True)
    assert len(server.calls) == 1


def test_a_long_wait_is_announced(tmp_path):
    with FakeGemini() as server:
        server.script = scripted([server.too_many(600)])
        with command("plan", write_study(tmp_path, server), "--probe") as process:
            line = process.stdout.readline()
            process.kill()
    assert "trying again" in line
    assert "http-429" in line


def test_one_chain_of_unusable_replies_stops_alone(back_end, tmp_path):
    def refuse_three_words(call):
        return back_end.replies.UNUSABLE[0] if len(call.labels) == 3 else None

    with back_end.server(refuse_three_words) as server:
        study = small_study(tmp_path, {"a": back_end.agent(server)}, vocabulary_sizes=[2, 3], replicates=1)
        results = run(study, tmp_path / "out")
    (status,) = results.status
    assert (status.finished, results.finished) == (1, False)
    assert "blocked" in status.stops[0]
    assert set(results.trials.query("vocabulary_size == 3")["phase"]) <= {"start", "training"}


def test_a_new_version_after_a_resume_stores_no_label(tmp_path):
    with FakeGemini() as server:
        run(small_study(tmp_path, {"a": gemini_agent(server)}, Budget(max_calls=10)), tmp_path / "out")
        server.version = "served-2"
        with pytest.raises(InputError, match="served-2"):
            run(small_study(tmp_path, {"a": gemini_agent(server)}), tmp_path / "out")
        assert Results(tmp_path / "out").status[0].answered == 10
        allowed = gemini_agent(server, allow_version_change=True)
        assert run(small_study(tmp_path, {"a": allowed}), tmp_path / "out").finished


@pytest.mark.slow
def test_the_command_stops_with_the_cause_goes_on_later_and_shows_no_key(tmp_path):
    def launch(*responses):
        server.script = scripted(responses)
        process = command("run", study, "--output", out, "--no-report")
        shown.append(process.communicate()[0])
        return process.returncode

    shown, out = [], tmp_path / "out"
    with FakeGemini() as server:
        study = write_study(tmp_path, server)
        assert launch(error(500, "INTERNAL", KEY), *[None] * 9, error(403, "PERMISSION_DENIED", KEY)) == 2
        assert launch(*[None] * 9, quota_error(36, PER_DAY)) == 3
        assert run(study, out).finished
    assert "no access" in shown[0]
    assert "daily quota" in shown[1]
    assert sum(call.status == 200 for call in server.calls) == SMALL_STUDY_TRIALS
    Results(out).export(prompts=True)
    assert KEY not in "".join(shown)
    assert not [path for path in out.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.slow
def test_after_sigkill_only_the_calls_in_flight_are_paid_twice(tmp_path):
    held, all_held = [], threading.Event()

    def hold_from_the_twentieth(call):
        # Both chains are in production by then, so each has one call in flight.
        if len(server.calls) < 20:
            return None
        held.append(call)
        if len(held) == 2:
            all_held.set()
        return Response(delay=60)

    with FakeGemini(hold_from_the_twentieth) as server:
        study = write_study(tmp_path, server)
        with command("run", study, "--output", tmp_path / "out", "--no-report") as process:
            is_held = all_held.wait(60)
            process.send_signal(signal.SIGKILL)
        assert is_held
        server.script = None
        results = run(study, tmp_path / "out")
    assert len(server.calls) == results.status[0].calls == SMALL_STUDY_TRIALS + 2
    assert results.status[0].outcomes["ok"] == SMALL_STUDY_TRIALS
    assert_frame_equal(results.trials, clean_trials(FakeGemini, gemini_agent, tmp_path))


@pytest.mark.slow
def test_a_request_that_is_too_large_is_refused_by_plan_and_run_before_any_call(back_end, tmp_path):
    with back_end.server() as server:
        study = one_chain(ShepardCircles(), back_end.agent(server))
        run(study, tmp_path / "whole")
        largest = max(len(json.dumps(call.body)) for call in server.calls[back_end.setup_calls :]) / 1e6
        server.calls.clear()
        simulation.plan(one_chain(ShepardCircles(), back_end.agent(server, max_request_mb=largest * 1.6)))
        study = one_chain(ShepardCircles(), back_end.agent(server, max_request_mb=largest * 0.98))
        with pytest.raises(InputError, match=r"longest request holds 14 pictures.*max_request_mb"):
            simulation.plan(study)
        with pytest.raises(InputError, match="longest request"):
            run(study, tmp_path / "refused")
    assert not server.calls


@pytest.mark.slow
def test_with_wait_the_command_sleeps_through_a_quota_and_a_signal_ends_the_sleep(tmp_path):
    with FakeGemini(scripted([*[None] * 9, *[quota_error(36, PER_DAY)] * 99])) as server:
        study = write_study(tmp_path, server)
        with command("run", study, "--output", tmp_path / "out", "--no-report", "--wait") as process:
            assert any("waiting for the quota" in line for line in process.stdout)
            process.terminate()
            assert process.wait(20) == 130
    assert Results(tmp_path / "out").status[0].answered == 9


@pytest.mark.slow
def test_a_sweep_of_many_models_keeps_within_the_limit_on_open_files(tmp_path):
    def hold_the_first(call):
        return evolve(server.answer(call), delay=3) if len(server.calls) <= 8 else None

    with FakeGemini(hold_the_first, latency=0.2) as server:
        study = write_study(tmp_path, server, f"sweep.model = {[f'gemini-{n}' for n in range(100)]}")
        text = (
            study.read_text().replace('model = "gemini-x"', "").replace("generations = 2", "generations = 1")
        )
        study.write_text(text.replace("replicates = 2", "replicates = 1").replace("word = 2", "word = 1"))
        write_table(tmp_path, count=3)
        line = [sys.executable, "-m", "simulation", "run", study, "--output", tmp_path / "out", "--no-report"]
        done = subprocess.run(["sh", "-c", 'ulimit -n 96; exec "$@"', "sh", *line], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert len(server.calls) == 100 * (2 + 3)
    assert 8 < server.most_in_flight <= 32
