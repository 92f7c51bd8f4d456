"""Waiters that cannot run must not hold up the others."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from libbreaker import Breaker
from support import assert_counts, ok, spawn, until

LIMITS = {"slots": {"max_concurrent": 1}, "tokens": {"rate_limit": "10/s", "burst": 1}}


@pytest.fixture(params=LIMITS)
def limit(request):
    return LIMITS[request.param]


@pytest.fixture(params=["off", "10s"], ids=lambda max_wait: f"max_wait={max_wait}")
def breaker(request, clock, limit):
    return Breaker("b", clock=clock, max_queue=100, max_wait=request.param, **limit)


def advance_until(clock, condition):
    until(lambda: condition() or clock.advance("10ms"))


@pytest.fixture
def stall():
    """Queues calls on an event loop, which then stops."""
    loop, waiters = asyncio.new_event_loop(), []

    def queue(breaker, count):
        async def enter():
            for _ in range(count):
                waiters.append(breaker.execute_async(ok))
                waiters[-1].send(None)

        loop.run_until_complete(enter())
        assert_counts(breaker, queued=count)
        return loop

    yield queue
    loop.close()
    for waiter in waiters:
        waiter.close()


@pytest.mark.parametrize("closed", [False, True], ids=["stopped", "closed"])
def test_a_call_gets_past_the_waiters_of_a_loop_that_does_not_run(clock, breaker, stall, closed):
    permit = breaker.start()
    loop = stall(breaker, 20)
    if closed:
        loop.close()
    permit.success()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(breaker.execute, ok)
        advance_until(clock, call.done)
    assert call.result() == "ok"
    assert_counts(breaker, successes=2, in_flight=0, rejected=0)


def test_the_waiters_of_a_closed_loop_expire_by_themselves(clock, limit, stall):
    breaker = Breaker("b", clock=clock, max_queue=100, max_wait="200ms", **limit)
    permit = breaker.start()
    stall(breaker, 1).close()
    permit.success()
    clock.advance(1)
    assert breaker.execute(ok) == "ok"
    assert_counts(breaker, queued=0, in_flight=0)


def test_a_sync_call_gets_past_an_async_waiter_of_its_own_thread(clock, breaker):
    async def main():
        permit = breaker.start()
        waiter = await spawn(breaker.execute_async(ok))
        permit.success()
        started.append(True)
        return breaker.execute(ok), await waiter

    started = []
    with ThreadPoolExecutor(1) as pool:
        calls = pool.submit(asyncio.run, main())
        until(lambda: started)
        advance_until(clock, calls.done)
    assert calls.result() == ("ok", "ok")
    assert_counts(breaker, successes=3, queued=0, in_flight=0)


def test_a_waiter_whose_loop_has_closed_harms_nobody():
    breaker, loop = Breaker("b", max_concurrent=1, max_queue=1), asyncio.new_event_loop()
    permit, waiter = breaker.start(), breaker.execute_async(ok)

    async def enter_the_queue():
        waiter.send(None)

    loop.run_until_complete(enter_the_queue())
    loop.close()
    permit.success()
    waiter.close()
    assert breaker.execute(ok) == "ok"
