"""The limiter on a loop whose clock jumps to the next timer, so that minutes pass at once and exactly."""

import asyncio
import random
import time
from bisect import bisect_left

import numpy as np
import pytest

from agents.hosted.limiter import Limiter
from tests.agents.hosted.rig import play


def limiter_of(requests=None, tokens=None, concurrency=1000):
    limiter = Limiter()
    limiter.add_limits(requests, tokens, concurrency)
    return limiter


async def chain(limiter, sent, calls=1, tokens=lambda: 1, commit=lambda: 0, latency=0.0, name=None):
    for _ in range(calls):
        size = tokens()
        async with limiter.admit(lambda size=size: size):
            await asyncio.sleep(commit())
            await limiter.depart()
            sent.append((time.monotonic(), size, name))
            await asyncio.sleep(latency)


def heaviest(sent, window):
    """The most tokens in any window."""
    times = [moment for moment, _, _ in sent]
    totals = np.cumsum([0] + [size for _, size, _ in sent])
    return max(totals[bisect_left(times, start + window)] - totals[i] for i, start in enumerate(times))


def test_calls_are_evenly_spaced_from_the_first_and_in_order_of_arrival(clock):
    limiter, sent = limiter_of(600), []
    play(clock, *(chain(limiter, sent, name=index) for index in range(50)))
    assert [name for _, _, name in sent] == list(range(50))
    gaps = np.diff([moment for moment, _, _ in sent])
    assert 0.1 < gaps.min() <= gaps.max() < 0.105


def test_late_timers_and_a_stalling_disk_cost_neither_the_rate_nor_the_limit(clock):
    clock.lateness, rng = 0.003, random.Random(0)
    limiter, sent = limiter_of(3000, concurrency=32), []

    def commit():
        # Commits are grouped: in every fifth second, all wait for the same slow one.
        return max(0.2 - time.monotonic() % 5, 0) + rng.uniform(0, 0.02)

    play(clock, *(chain(limiter, sent, 150, commit=commit, latency=0.2) for _ in range(24)))
    assert heaviest(sent, 1) <= 50
    assert (len(sent) - 1) / (sent[-1][0] - sent[0][0]) >= 0.95 * 50


def test_an_idle_spell_earns_no_burst(clock):
    limiter, sent = limiter_of(6000), []

    async def later():
        await chain(limiter, [])
        await asyncio.sleep(30)
        await asyncio.gather(*(chain(limiter, sent) for _ in range(20)))

    play(clock, later())
    assert np.diff([moment for moment, _, _ in sent]).min() > 0.01


@pytest.mark.parametrize("largest", [500, 4000, 9000])
def test_no_minute_holds_more_tokens_than_the_limit(clock, largest):
    limiter, sent, rng = limiter_of(tokens=10_000), [], random.Random(1)
    sizes = iter([largest] + [rng.randint(100, largest) for _ in range(199)])
    play(clock, chain(limiter, sent, 200, tokens=lambda: next(sizes)))
    assert 8000 < heaviest(sent, 60) <= 10_000


def test_a_rate_under_one_a_minute_works(clock):
    limiter, sent = limiter_of(0.5), []
    play(clock, chain(limiter, sent, 2))
    assert 120 < sent[1][0] < 126


def test_the_strictest_limit_of_each_kind_holds(clock):
    limiter, sent = limiter_of(60, None, 100), []
    limiter.add_limits(6000, None, 2)
    limiter.add_limits(None, None, 50)
    play(clock, *(chain(limiter, sent, latency=10) for _ in range(4)))
    assert [moment for moment, _, _ in sent] == pytest.approx([0, 1, 10, 11], abs=0.1)


def test_a_pause_holds_those_already_waiting_and_ends_in_no_burst(clock):
    limiter, sent = limiter_of(60), []

    async def refused():
        await asyncio.sleep(0.5)
        limiter.pause(36)
        limiter.pause(2)

    play(clock, refused(), *(chain(limiter, sent) for _ in range(3)))
    assert [moment for moment, _, _ in sent] == pytest.approx([0, 36.5, 37.5], abs=0.1)


def test_a_thousand_waiters_wake_the_loop_once_a_call_and_are_not_weighed(clock):
    limiter, weighed = limiter_of(6), []

    async def wait():
        async with limiter.admit(lambda: weighed.append(1) or 1):
            await limiter.depart()

    async def watch():
        waiters = [asyncio.create_task(wait()) for _ in range(1000)]
        await asyncio.sleep(60)
        for waiter in waiters:
            waiter.cancel()

    play(clock, watch())
    assert len(weighed) == 6
    assert clock.wakes <= 7


def test_cancelled_calls_give_up_their_places(clock):
    limiter, sent = limiter_of(concurrency=1), []

    async def cancelled(seconds):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(chain(limiter, [], latency=100), seconds)

    async def last():
        await asyncio.sleep(0.5)
        await chain(limiter, sent)

    play(clock, cancelled(2), cancelled(1), last())
    assert sent[0][0] == pytest.approx(2)
