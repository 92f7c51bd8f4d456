import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor

import pytest

from libbreaker import Breaker, CallTimeoutError, remaining
from support import Down, assert_counts, hang, ok, raising, settle, spawn, until


async def test_a_timeout_cancels_its_own_target_in_place(clock):
    breaker, variable = Breaker("b", clock=clock), contextvars.ContextVar("variable")
    other = await spawn(breaker.execute_async(hang, timeout=2))

    async def target():
        variable.set((asyncio.current_task(), remaining()))
        clock.advance(1)
        await hang()

    with pytest.raises(CallTimeoutError) as raised:
        await breaker.execute_async(target, timeout=1)
    assert variable.get() == (asyncio.current_task(), 1)
    assert (raised.value.breaker_info.status, asyncio.current_task().cancelling()) == ("timed_out", 0)
    assert not other.done()
    assert_counts(breaker, timeouts=1, in_flight=1)


@pytest.mark.parametrize("late", [ok, raising(Down())])
async def test_what_a_target_does_after_its_timeout_is_dropped(clock, late):
    breaker = Breaker("b", clock=clock, timeout=1)

    async def stubborn():
        try:
            await hang()
        except asyncio.CancelledError:
            return late()

    task = await spawn(breaker.execute_async(stubborn, lambda error: type(error)))
    clock.advance(1)
    assert await task is CallTimeoutError
    assert_counts(breaker, failures=1, timeouts=1, fallbacks=1, successes=0)


async def test_a_task_that_outlives_its_attempt_is_no_longer_limited(clock):
    async def background():
        before = remaining()
        await over.wait()
        return before, remaining()

    async def target():
        return [await spawn(background())]

    over = asyncio.Event()
    [task] = await Breaker("b", clock=clock, timeout=1).execute_async(target)
    over.set()
    assert await task == (1, None)


async def test_a_targets_own_timeout_error_is_a_plain_failure():
    error, breaker = TimeoutError(), Breaker("b", timeout="1h")
    result = await breaker.try_execute_async(raising(error))
    assert (result.error, result.status) == (error, "failed")
    assert_counts(breaker, failures=1, timeouts=0)


async def test_a_cancellation_that_meets_a_timeout_still_cancels(clock):
    task = await spawn(Breaker("b", clock=clock, timeout=1, retries=1).execute_async(hang, "unused"))
    clock.advance(1)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_hung_dependency_opens_the_circuit_on_the_system_clock():
    breaker = Breaker("b", consecutive_failures=2, timeout="10ms", retries=1, retry_delay="1ms", open_for="1h")
    result = await breaker.try_execute_async(hang)
    assert (result.status, result.attempts, breaker.state) == ("timed_out", 2, "open")


async def test_a_hung_dependency_opens_the_circuit_under_wait_for(clock):
    breaker = Breaker("b", clock=clock, consecutive_failures=1)

    async def hang_for(seconds):
        clock.advance(seconds)
        await hang()

    for seconds, state in (0.5, "closed"), (1, "open"):
        task = await spawn(breaker.execute_async(lambda seconds=seconds: hang_for(seconds), "unused"))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(task, 0.001)
        assert breaker.state == state
    assert_counts(breaker, ignored=1, timeouts=1, fallbacks=0)


@pytest.mark.parametrize("end", ["cancelled", "ignored", "refused further in", "never"])
async def test_however_a_probe_ends_the_circuit_recovers(clock, end):
    breaker = Breaker("b", clock=clock, ignore=Down)
    breaker.trip()
    clock.advance(5)
    inner = Breaker("inner", mode="force_open")
    target = {"ignored": raising(Down()), "refused further in": inner(ok)}.get(end, hang)
    probe = await spawn(breaker.try_execute_async(target))
    if end == "cancelled":
        probe.cancel()
    await settle()
    clock.advance(5)
    assert await breaker.execute_async(ok) == "ok"
    assert breaker.state == "closed"


async def test_a_waiter_cancelled_as_its_turn_comes_starves_nobody():
    breaker = Breaker("b", max_concurrent=1, max_queue=2)
    permit = breaker.start()
    first, second = [await spawn(breaker.execute_async(ok)) for _ in range(2)]
    permit.success()
    first.cancel()
    assert await second == "ok"
    assert_counts(breaker, queued=0, in_flight=0, successes=2)


async def test_work_fed_through_a_rate_limit_runs_in_order_at_the_rate(clock):
    breaker, ran = Breaker("b", clock=clock, rate_limit="10/s", burst=1, max_queue=10), []
    tasks = [await spawn(breaker.execute_async(lambda n=n: ran.append((n, clock.now)))) for n in range(5)]
    for _ in range(8):
        clock.advance("50ms")
        await settle()
    await asyncio.gather(*tasks)
    assert ran == [(n, n / 10) for n in range(5)]


async def test_threads_and_tasks_share_one_queue_in_order():
    breaker, ran = Breaker("b", max_concurrent=1, max_queue=4), []
    permit, waiting = breaker.start(), []
    with ThreadPoolExecutor() as pool:
        for n in range(4):
            if n % 2:
                waiting.append(await spawn(breaker.execute_async(lambda n=n: ran.append(n))))
            else:
                waiting.append(asyncio.wrap_future(pool.submit(breaker.execute, lambda n=n: ran.append(n))))
            until(lambda: breaker.snapshot().queued == len(waiting))
        permit.success()
        await asyncio.gather(*waiting)
    assert ran == [0, 1, 2, 3]
