"""A call inside its own breaker's probe is part of that probe."""

import asyncio
import contextvars
from concurrent.futures import ThreadPoolExecutor

import pytest

from libbreaker import Breaker, CallTimeoutError, CircuitOpenError
from support import assert_counts, fail, hang, items_of, ok, spawn


def half_open(clock, name="b", **options):
    breaker = Breaker(name, clock=clock, **options)
    breaker.trip(1)
    clock.advance(1)
    return breaker


async def in_function(breaker, inner):
    breaker(inner)()


async def in_with_block(breaker, inner):
    with breaker.start():
        inner()


async def in_coroutine(breaker, inner):
    async def target():
        await asyncio.sleep(0)
        inner()

    await breaker(target)()


async def in_task(breaker, inner):
    await breaker.execute_async(lambda: asyncio.create_task(in_function(breaker, inner)))


async def in_thread(breaker, inner):
    await breaker.execute_async(lambda: asyncio.to_thread(inner))


async def in_generator(breaker, inner):
    def stream():
        yield inner()
        yield inner()

    await items_of(breaker(stream)())


async def in_async_generator(breaker, inner):
    async def stream():
        yield inner()
        yield inner()

    await items_of(breaker(stream)())


@pytest.mark.parametrize("timeout", [None, 1])
@pytest.mark.parametrize(
    "outer", [in_function, in_with_block, in_coroutine, in_task, in_thread, in_generator, in_async_generator]
)
async def test_one_probe_closes_the_circuit(clock, outer, timeout):
    breaker, other = half_open(clock, timeout=timeout), half_open(clock, "other")

    def inner():
        with breaker.start():
            other.execute(breaker(ok))
        assert breaker.state == "half_open"

    await outer(breaker, inner)
    assert_counts(breaker, state="closed", rejected=0, in_flight=0)
    assert_counts(other, state="closed")


def test_a_probe_fails_if_its_inner_or_its_outer_call_does(clock):
    breaker = half_open(clock)
    breaker.execute(lambda: breaker.execute(fail, "instead"))
    assert breaker.state == "open"
    breaker = half_open(clock)
    breaker.try_execute(lambda: (breaker.execute(ok), fail()))
    assert breaker.state == "open"


def test_a_retry_can_be_the_probe(clock):
    breaker = Breaker("b", clock=clock, consecutive_failures=1, open_for=1, retries=1, retry_delay=2, retry_jitter=0)
    attempts = iter([fail, breaker(ok)])
    assert breaker.execute(lambda: next(attempts)()) == "ok"
    assert breaker.state == "closed"


async def test_a_probe_lets_no_other_call_in_and_keeps_its_limit(clock):
    breaker = half_open(clock, timeout=1)
    probe = await spawn(breaker.execute_async(hang))
    assert breaker.try_execute(ok).status == "rejected"
    clock.advance(1)
    with pytest.raises(CallTimeoutError):
        await probe


def test_a_probe_does_not_let_calls_through_another_breaker_of_the_same_name(clock):
    breaker, namesake = half_open(clock), half_open(clock)
    _probe = namesake.start()
    assert breaker.try_execute(namesake(ok)).error.reason == "open"
    _probe_again = breaker.start()
    assert breaker.try_execute(ok).status == "rejected"


async def test_the_consumer_of_a_stream_is_outside_its_probe_and_the_cleanup_inside(clock):
    breaker, seen = half_open(clock), []

    def look():
        seen.append(breaker.try_execute(ok).status)

    @breaker
    def stream():
        try:
            yield
        except KeyError:
            yield look()
        finally:
            look()

    @breaker
    async def async_stream():
        try:
            yield
        except KeyError:
            yield look()
        finally:
            look()

    items = stream()
    next(items), look(), items.throw(KeyError()), look(), items.close()
    items = async_stream()
    await anext(items), look(), await items.athrow(KeyError()), look(), await items.aclose()
    assert seen == ["rejected", "ok", "rejected", "ok"] * 2


def test_a_context_that_outlives_its_probe_is_not_part_of_the_next(clock):
    breaker = half_open(clock, close_after=2)
    context = breaker.execute(contextvars.copy_context)
    _probe = breaker.start()
    assert context.run(breaker.try_execute, ok).status == "rejected"


def test_a_thread_that_lacks_the_context_costs_one_probe(clock):
    breaker = half_open(clock)
    with ThreadPoolExecutor() as pool:
        # A free-threaded build gives a new thread a copy of its maker's context.
        outer = breaker(lambda: pool.submit(contextvars.Context().run, breaker(ok)).result())
        with pytest.raises(CircuitOpenError):
            outer()
        assert outer() == "ok"
    assert breaker.state == "closed"


def test_a_permit_that_is_entered_by_hand_lets_no_other_call_in(clock):
    breaker = half_open(clock)
    permit = breaker.start().__enter__()
    with pytest.raises(CircuitOpenError):
        breaker.start()
    permit.__exit__(None, None, None)
    assert_counts(breaker, state="closed", successes=1, rejected=1)
