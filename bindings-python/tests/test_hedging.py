"""What the scenarios cannot show of hedges."""

import asyncio
import contextvars
import functools
import gc
import time
import weakref

import pytest

from libbreaker import Breaker, CallTimeoutError, remaining
from support import Down, assert_counts, hang, items_of, ok, record, run_script, settle, spawn


@pytest.fixture
def breaker(clock):
    return Breaker("b", clock=clock, hedge_after="100ms")


def in_turn(*attempts):
    """A target that runs each of these once."""
    left = list(attempts)

    async def target():
        return await left.pop(0)()

    return target


async def second():
    return "second"


async def hedged(clock, awaitable):
    """The task of a call whose first hedge has come due."""
    task = await spawn(awaitable)
    clock.advance("100ms")
    await settle()
    return task


def behind_a_decorator(target):
    return functools.wraps(target)(lambda: target())


class Service:
    def __init__(self, target):
        self.plain, self.decorated = target, behind_a_decorator(target)


async def value_of(result):
    return (await result).value


@pytest.mark.parametrize(
    "call",
    [
        lambda breaker, target: breaker(target)(),
        lambda breaker, target: breaker.wrap(fallback=None, timeout="1s", command="read")(target)(),
        lambda breaker, target: breaker.execute_async(target),
        lambda breaker, target: value_of(breaker.try_execute_async(target)),
        lambda breaker, target: breaker.execute_method(Service(target), "plain"),
        lambda breaker, target: breaker.execute_method(Service(target), "decorated"),
        lambda breaker, target: breaker(behind_a_decorator(target))(),
        lambda breaker, target: breaker(lambda: target())(),
    ],
)
async def test_every_async_form_is_hedged_and_leaves_no_task(breaker, clock, call):
    events = record(breaker, ["hedge"])
    task = await hedged(clock, call(breaker, in_turn(hang, second)))
    assert (task.result(), [event.attempt for event in events]) == ("second", [2])
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert_counts(breaker, successes=1, ignored=1, in_flight=0)


async def test_a_function_that_gives_coroutines_is_hedged_in_later_calls_too(breaker, clock):
    function = breaker(behind_a_decorator(in_turn(second, hang, second)))
    await function()
    assert (await hedged(clock, function())).result() == "second"


async def test_generators_and_sync_calls_are_not_hedged(breaker, clock):
    @breaker
    async def stream():
        yield await hang()

    task = await hedged(clock, items_of(stream()))
    task.cancel()
    breaker.configure(inject_delay="1s")
    assert breaker(ok)() == "ok"
    assert_counts(breaker, hedges=0)


async def test_each_attempt_has_the_callers_context_and_its_own_limit(breaker, clock):
    user, seen, go = contextvars.ContextVar("user"), [], asyncio.Event()

    async def target():
        before = user.get()
        user.set("changed")
        await go.wait()
        seen.append((before, remaining()))
        await hang()

    breaker.configure(timeout="300ms", deadline="350ms")
    user.set("ann")
    failures = record(breaker, ["failure"])
    task = await hedged(clock, breaker.execute_async(target))
    go.set()
    await settle()
    assert seen == [("ann", 0.2), ("ann", 0.25)]
    clock.advance("250ms")
    with pytest.raises(CallTimeoutError, match="250ms"):
        await task
    assert "300ms" in str(failures[0].error)


async def test_a_call_inside_a_probe_is_part_of_it(breaker, clock):
    breaker.trip("1s")
    clock.advance("1s")
    assert await breaker.execute_async(lambda: breaker.execute_async(second)) == "second"


async def test_a_losers_error_is_dropped_without_a_word(breaker, clock):
    async def fails_when_cancelled():
        try:
            await hang()
        finally:
            raise Down

    logged = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: logged.append(context))
    assert await (await hedged(clock, breaker.execute_async(in_turn(fails_when_cancelled, second)))) == "second"
    gc.collect()
    assert logged == []
    assert_counts(breaker, failures=0, ignored=1)


@pytest.mark.parametrize("cancels", [False, True])
async def test_the_call_waits_for_its_losers_to_end(breaker, clock, cancels):
    cleaned = asyncio.Event()

    async def slow_to_stop():
        try:
            await hang()
        finally:
            await cleaned.wait()

    task = await hedged(clock, breaker.execute_async(in_turn(slow_to_stop, second)))
    assert not task.done()
    assert_counts(breaker, successes=1, in_flight=0)
    task.cancel() if cancels else cleaned.set()
    await settle()
    assert task.cancelled() if cancels else task.result() == "second"
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_loser_is_cancelled_where_it_really_waits(breaker, clock):
    won, places = asyncio.Event(), []

    async def loser():
        await won.wait()
        for _ in range(5):
            await asyncio.sleep(0)
        places.append("past its checkpoints")
        await hang()

    async def winner():
        won.set()

    await (await hedged(clock, breaker.execute_async(in_turn(loser, winner))))
    assert places == ["past its checkpoints"]


async def test_a_loser_that_never_waits_is_cancelled_too(breaker, clock):
    async def spins():
        while True:
            await asyncio.sleep(0)

    assert await (await hedged(clock, breaker.execute_async(in_turn(spins, second)))) == "second"


@pytest.mark.parametrize("turns", range(1, 12))
async def test_a_cancellation_at_any_moment_reaches_every_attempt(breaker, clock, turns):
    task = asyncio.create_task(breaker.execute_async(hang, "fallback"))
    for _ in range(turns):
        await asyncio.sleep(0)
        clock.advance("100ms")
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert_counts(breaker, in_flight=0, fallbacks=0)


async def test_the_callers_own_timeout_works_and_shows_a_hang(breaker, clock):
    async def call():
        async with asyncio.timeout(None) as scopes[0]:
            await breaker.execute_async(hang)

    scopes = [None]
    task = await hedged(clock, call())
    clock.advance("950ms")
    scopes[0].reschedule(0)
    with pytest.raises(TimeoutError):
        await task
    assert_counts(breaker, timeouts=1, ignored=1)


async def test_an_exit_in_a_hedge_reaches_the_caller(breaker, clock):
    async def exits():
        raise SystemExit

    async def call():
        with pytest.raises(SystemExit):
            await breaker.execute_async(in_turn(hang, exits), "fallback")

    (await hedged(clock, call())).result()
    assert_counts(breaker, ignored=2, in_flight=0)


async def test_the_error_of_a_hedged_call_is_in_no_cycle(breaker):
    errors = []

    async def fails():
        raise Down

    breaker.on("failure", lambda event: errors.append(weakref.ref(event.error)))
    gc.disable()
    try:
        await breaker.execute_async(fails, None)
        await settle()
        assert errors[0]() is None
    finally:
        gc.enable()


async def test_on_the_real_clock():
    breaker = Breaker("b", hedge_after="5ms", timeout="1min")
    assert await breaker.execute_async(in_turn(hang, second)) == "second"


async def test_a_stalled_loop_excuses_the_timeout_of_each_attempt():
    async def stalls_the_loop():
        asyncio.get_running_loop().call_soon(time.sleep, 1.1)
        await hang()

    breaker = Breaker("b", hedge_after="5ms", timeout="1s")
    assert (await breaker.try_execute_async(in_turn(hang, stalls_the_loop))).status == "timed_out"
    assert_counts(breaker, timeouts=0, ignored=2)


def test_a_call_whose_loop_has_closed_gives_back_its_slots_when_it_is_collected():
    script = """
        import asyncio, gc
        from libbreaker import Breaker, ManualClock

        clock, loop = ManualClock(), asyncio.new_event_loop()
        loop.set_exception_handler(lambda *_: None)
        breaker = Breaker("b", clock=clock, hedge_after="1s")
        loop.create_task(breaker.execute_async(loop.create_future))
        for _ in range(9):
            loop.run_until_complete(asyncio.sleep(0))
            clock.advance("200ms")
        print(breaker.snapshot().in_flight)
        loop.close()
        gc.collect()
        print(breaker.snapshot().in_flight)
    """
    assert run_script(script).split() == ["2", "0"]
