"""`max_cost` is never passed, and never stops a run that it could pay for. The bills are the server's own."""

import asyncio
import random
import sqlite3
from contextlib import closing, suppress

import pytest
from attrs import evolve

import simulation
from agents import Agent, Choice, Prices, Usage
from domains import InputError
from simulation import Budget, Results
from tests.agents.hosted.rig import gemini_agent, run, small_study
from tests.fakes import FakeGemini, Response
from tests.fakes.gemini import error, reply
from tests.fakes.server import DROP, HTML_502

pytestmark = pytest.mark.slow

PRICES = Prices(input=0.3, output=2.5)


class BillingGemini(FakeGemini):
    """Thinks for `thinking(call)` tokens or up to the cap, bills a token for each byte, and keeps the bill.

    `report` may change the usage that a reply states, or replace the reply, after the call has been billed.
    """

    def __init__(self, thinking, report=lambda response: response, **settings):
        super().__init__(**settings)
        self.thinking, self.report, self.bill, self.dearest = thinking, report, 0.0, 0.0

    def answer(self, call):
        cap = call.body["generationConfig"].get("maxOutputTokens", 65_536)
        read, wanted = len("".join(call.prompt).encode()), self.thinking(call) + 2
        written = min(wanted, cap)
        self.bill += (read * PRICES.input + written * PRICES.output) / 1e6
        # The margin on the input is for the documented allowance for a template.
        self.dearest = max(self.dearest, ((read + 800) * PRICES.input + cap * PRICES.output) / 1e6)
        usage = {"promptTokenCount": read, "candidatesTokenCount": 2, "thoughtsTokenCount": written - 2}
        ending = "STOP" if wanted <= cap else "MAX_TOKENS"
        return self.report(reply(call.label, ending=ending, usageMetadata=usage))


def only_in_the_total(response):
    usage = response.body["usageMetadata"]
    usage["totalTokenCount"] = sum(usage.values())
    del usage["thoughtsTokenCount"]
    return response


def without_usage(response):
    del response.body["usageMetadata"]
    return response


def with_absurd_usage(response):
    response.body["usageMetadata"]["promptTokenCount"] = 2**63 - 1
    return response


def priced_study(folder, server, max_cost, replicates=4, **settings):
    agents = {"a": gemini_agent(server, prices=PRICES, **settings)}
    return small_study(
        folder, agents, Budget(max_cost=max_cost), count=6, replicates=replicates, generations=1
    )


@pytest.mark.parametrize(
    ("thinking", "report", "settings"),
    [
        ([10, 10, 10, 8000], lambda response: response, {"thinking_budget": 8192}),
        ([65_000], lambda response: response, {}),
        ([6000], only_in_the_total, {}),
        ([6000], without_usage, {}),
        ([6000], with_absurd_usage, {}),
    ],
)
def test_max_cost_holds_over_launches_and_status_never_shows_less_than_the_bill(
    tmp_path, thinking, report, settings
):
    def think(call):
        return thinking[min(len(server.calls), len(thinking)) - 1]

    with BillingGemini(think, report, latency=0.02) as server:
        for _ in range(2):
            results = run(priced_study(tmp_path, server, 0.25, **settings), tmp_path / "out")
    assert not results.finished
    assert server.dearest < 0.03
    assert 0.15 < server.bill <= results.status[0].cost + 1e-9 <= 0.25


def test_a_run_finishes_if_its_bill_and_one_worst_case_fit_however_long_one_reply_was(tmp_path):
    def finish(folder, max_cost):
        with BillingGemini(lambda call: 65_000 if len(server.calls) == 2 else 20, latency=0.01) as server:
            assert run(priced_study(tmp_path, server, max_cost, max_tokens=65_536), folder).finished
        return server

    measured = finish(tmp_path / "unlimited", None)
    max_cost = measured.bill + measured.dearest
    server = finish(tmp_path / "tight", max_cost)
    assert server.bill <= max_cost


@pytest.mark.parametrize("seed", range(10))
def test_under_random_usage_latency_failures_and_kills_the_budget_is_neither_passed_nor_wasted(
    tmp_path, seed
):
    rng = random.Random(seed)
    states_every_bill = seed % 2 == 0
    reports = [lambda response: response] * 6 + [only_in_the_total]
    if not states_every_bill:
        reports += [without_usage, with_absurd_usage, lambda _: DROP, lambda _: HTML_502]
    kills = set() if states_every_bill else set(rng.sample(range(2, 40), 2))
    launch, is_dead = 0, False

    def misbehave(call):
        nonlocal is_dead
        if is_dead:
            return error(401, "UNAUTHENTICATED")
        if len(server.calls) in kills:
            # A kill leaves what is on disk at this moment, and the call that has just arrived is billed.
            server.answer(call)
            (tmp_path / str(launch + 1)).mkdir()
            with (
                closing(sqlite3.connect(tmp_path / str(launch) / "run.sqlite", 30)) as store,
                closing(sqlite3.connect(tmp_path / str(launch + 1) / "run.sqlite")) as survivor,
            ):
                store.backup(survivor)
            is_dead = True
            return error(401, "UNAUTHENTICATED")
        return rng.choice([error(503, "UNAVAILABLE"), server.too_many(0.005), *[None] * 12])

    def report(response: Response):
        return evolve(rng.choice(reports)(response), delay=rng.uniform(0, 0.02))

    max_cost = rng.uniform(0.02, 0.2)
    with BillingGemini(lambda call: int(rng.paretovariate(0.6) * 100), report, script=misbehave) as server:
        while True:
            study = priced_study(tmp_path, server, max_cost, max_tokens=3000, concurrency=rng.randint(1, 16))
            with suppress(InputError):
                run(study, tmp_path / str(launch))
            assert server.bill <= max_cost
            if not is_dead:
                break
            launch, is_dead = launch + 1, False
    results = Results(tmp_path / str(launch))
    spent = results.status[0].cost
    assert server.bill <= spent + 1e-9 <= max_cost + 1e-9
    assert results.finished or spent + server.dearest > max_cost
    if states_every_bill:
        assert spent == pytest.approx(server.bill)


def test_an_agent_that_ran_without_prices_and_is_left_out_is_not_free(tmp_path):
    def launch(only, max_cost=None, **prices):
        agents = {"old": gemini_agent(server, **prices), "new": gemini_agent(server, prices=PRICES)}
        study = small_study(tmp_path, agents, Budget(max_cost=max_cost), count=6, generations=1)
        return simulation.run(study, tmp_path / "out", agents=[only], progress=False, report=False)

    with BillingGemini(lambda call: 5000) as server:
        launch("old")
        max_cost = server.bill + 0.1
        with pytest.raises(InputError, match="'old' has made paid calls with no prices"):
            launch("new", max_cost)
        launch("new", max_cost, prices=PRICES)
    assert max_cost - 0.03 < server.bill <= max_cost


def test_an_absurd_count_that_an_earlier_release_stored_breaks_neither_status_nor_resuming(tmp_path):
    with BillingGemini(lambda call: 10) as server:
        run(evolve(priced_study(tmp_path, server, 5), budget=Budget(max_calls=5)), tmp_path / "out")
        with closing(sqlite3.connect(tmp_path / "out" / "run.sqlite")) as db, db:
            db.execute("UPDATE calls SET input = ? WHERE id < 3", [2**63 - 1])
        assert Results(tmp_path / "out").status[0].cost == pytest.approx(server.bill, rel=0.05)
        assert run(priced_study(tmp_path, server, 5), tmp_path / "out").finished


class OwnPaidAgent(Agent):
    """Reserves 0.02 for each call, and is billed 0.001."""

    paid, prices = True, Prices(input=0, output=1)

    def running(self, context):
        self.context = context
        return super().running(context)

    async def choose(self, trial):
        call = await self.context.begin_call(trial, Usage(output=20_000))
        await asyncio.sleep(0.003)
        self.context.end_call(call, "ok", Usage(output=1000))
        return Choice(trial.labels[0])


def test_agents_on_two_event_loops_wait_for_each_others_calls(tmp_path):
    with BillingGemini(lambda call: 10, latency=0.003) as server:
        agents = {"own": OwnPaidAgent(), "hosted": gemini_agent(server, prices=PRICES)}
        # 20 calls of each, with room for one reservation at a time towards the end.
        study = small_study(tmp_path, agents, Budget(max_cost=0.05), count=6, generations=1)
        results = run(study, tmp_path / "out")
    assert results.finished
    assert sum(status.cost for status in results.status) == pytest.approx(server.bill + 0.02)


def test_a_call_does_not_wait_for_one_that_its_own_task_holds_open(tmp_path):
    class Nested(OwnPaidAgent):
        async def choose(self, trial):
            outer = await self.context.begin_call(trial, Usage(output=20_000))
            try:
                return await super().choose(trial)
            finally:
                self.context.end_call(outer, "ok", Usage())

    results = run(small_study(tmp_path, {"a": Nested()}, Budget(max_cost=0.03)), tmp_path / "out")
    assert "could pass the budget" in results.status[0].stops[0]
