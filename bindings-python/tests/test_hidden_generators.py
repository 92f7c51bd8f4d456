"""Callables that give a generator without being a generator function, and generators in `execute`."""

import asyncio
import contextlib
import functools
import inspect

import pytest

from libbreaker import Breaker, CallTimeoutError, CircuitOpenError, remaining
from support import Down, assert_counts, fail, hang, items_of, ok, raising, spawn


def rows(*actions):
    for action in actions:
        yield action()


async def async_rows(*actions):
    for action in actions:
        value = action()
        yield await value if inspect.isawaitable(value) else value


def passing_on(function, change=lambda value: value):
    return functools.wraps(function)(lambda *args: change(function(*args)))


def holder(function):
    """An object with the function as its method `rows`, and as `__call__`."""

    def method(self, *actions):
        yield from function(*actions)

    async def async_method(self, *actions):
        async for item in function(*actions):
            yield item

    own = method if function is rows else async_method
    return type("Holder", (), {"rows": own, "decorated": passing_on(own), "__call__": passing_on(own)})()


DISGUISES = {
    "sync decorator": passing_on,
    "singledispatch": functools.singledispatch,
    "partial of a decorator": lambda function: functools.partial(passing_on(function)),
    "decorated method": lambda function: holder(function).decorated,
    "object": holder,
}
either_kind = pytest.mark.parametrize("function", [rows, async_rows])


@either_kind
@pytest.mark.parametrize("disguise", DISGUISES.values(), ids=DISGUISES)
class TestEveryDisguise:
    async def test_it_is_retried_counted_and_falls_back(self, disguise, function):
        breaker = Breaker("b", retries=1, retry_delay=0, consecutive_failures=4)
        protected = breaker.wrap(fallback=lambda error: [type(error)])(disguise(function))
        assert [await items_of(protected(fail)) for _ in range(3)] == [[Down], [Down], [CircuitOpenError]]
        assert_counts(breaker, failures=4, successes=0, ignored=0, rejected=1)

    async def test_after_its_first_item_it_is_not_retried(self, disguise, function):
        breaker = Breaker("b", retries=1, retry_delay=0, fallback=None)
        protected = breaker(disguise(function))
        for _ in range(2):
            with pytest.raises(Down):
                await items_of(protected(ok, fail))
        assert await items_of(protected(ok, ok)) == ["ok", "ok"]
        assert_counts(breaker, failures=2, retries=0, successes=1, ignored=0, in_flight=0)

    async def test_after_its_first_call_it_begins_when_it_is_iterated(self, clock, disguise, function):
        breaker = Breaker("b", clock=clock, timeout=1, max_concurrent=1)
        protected = breaker(disguise(function))
        assert await items_of(protected(remaining)) == [1]
        streams = [protected(remaining) for _ in range(3)]
        clock.advance(5)
        assert [await items_of(stream) for stream in streams[:2]] == [[1], [1]]
        breaker.trip()
        with pytest.raises(CircuitOpenError):
            await items_of(streams[2])

    async def test_its_first_call_can_be_a_probe(self, clock, disguise, function):
        breaker = Breaker("b", clock=clock)
        breaker.trip(1)
        clock.advance(1)
        assert await items_of(breaker(disguise(function))(breaker(ok))) == ["ok"]
        assert breaker.state == "closed"

    def test_a_first_call_that_is_dropped_holds_nothing(self, disguise, function):
        breaker = Breaker("b")
        breaker(disguise(function))(ok)
        assert_counts(breaker, in_flight=0, successes=0, failures=0)


async def test_an_async_one_times_out(clock):
    protected = Breaker("b", clock=clock, timeout=1)(passing_on(async_rows))
    for _ in range(2):
        task = await spawn(items_of(protected(hang)))
        clock.advance(1)
        with pytest.raises(CallTimeoutError):
            await task


async def test_an_async_one_gives_a_generator_even_if_its_first_call_cannot_run():
    assert await items_of(Breaker("b", mode="force_open", fallback=None)(passing_on(async_rows))(ok)) == []
    breaker = Breaker("b", max_concurrent=1, max_queue=1)
    with breaker.start():
        task = await spawn(items_of(breaker(passing_on(async_rows))(ok)))
    assert await task == ["ok"]


def test_a_decorator_that_uses_the_generator_up_stays_sync():
    protected = Breaker("b", consecutive_failures=1, fallback="instead")(passing_on(rows, list))
    assert [protected(ok), protected(fail), protected(ok)] == [["ok"], "instead", "instead"]


def test_a_decorator_that_turns_it_into_a_coroutine_is_awaited():
    target = passing_on(async_rows, items_of)
    protected = Breaker("b", consecutive_failures=1, fallback="instead")(target)
    assert [asyncio.run(protected(action)) for action in (ok, fail, ok)] == [["ok"], "instead", "instead"]


def test_one_that_gives_values_too_keeps_both_kinds():
    breaker, target = Breaker("b"), functools.singledispatch(rows)
    protected = breaker(target)
    protected.register(int, lambda number: 1 // number)
    assert (list(protected(ok)), protected(1), protected(1)) == (["ok"], 1, 1)
    with pytest.raises(Down):
        list(protected(fail))
    assert_counts(breaker, successes=2, failures=1)
    breaker.trip()
    with pytest.raises(CircuitOpenError):
        protected(1)


@either_kind
@pytest.mark.parametrize("limit", [None, 1])
async def test_a_generator_that_follows_another_value_is_protected(clock, function, limit):
    breaker = Breaker("b", clock=clock, timeout=limit or "off", retries=1, retry_delay=0)
    protected = breaker(functools.singledispatch(function))
    protected.register(int, abs)
    assert protected(-1) == 1
    stream = protected(remaining, fail)
    assert remaining() is None
    with pytest.raises(Down):
        await items_of(stream)
    assert_counts(breaker, successes=1, failures=1, retries=0)
    breaker.trip(1)
    clock.advance(1)
    assert await items_of(protected(remaining)) == [limit]
    assert_counts(breaker, state="closed", successes=2, in_flight=0)


def test_a_decorator_that_raises_is_counted_and_is_not_run_while_the_circuit_is_open():
    steps = [ok, fail, raising(AssertionError())]
    breaker = Breaker("b", consecutive_failures=1)
    protected = breaker(passing_on(rows, lambda stream: steps.pop(0)() and stream))
    assert list(protected(ok)) == ["ok"]
    with pytest.raises(Down):
        protected(ok)
    stream = protected(ok)
    with pytest.raises(CircuitOpenError):
        next(stream)
    assert len(steps) == 1


def test_a_generator_that_its_decorator_has_advanced_is_left_as_it_is():
    def doubling():
        yield 2 * (yield)

    assert Breaker("b")(passing_on(doubling, lambda stream: next(stream) or stream))().send(4) == 8


def test_a_context_manager_is_left_as_it_is():
    with Breaker("b")(contextlib.contextmanager(rows))(ok) as value:
        assert value == "ok"


CALLS = {
    "execute": lambda breaker, function, action: breaker.execute(functools.partial(function, action)),
    "execute a method": lambda breaker, function, action: breaker.execute(
        functools.partial(holder(function).rows, action)
    ),
    "execute_method": lambda breaker, function, action: breaker.execute_method(holder(function), "rows", [action]),
    "decorated": lambda breaker, function, action: breaker.execute_method(holder(function), "decorated", [action]),
}


@either_kind
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
async def test_execute_gives_a_generator_function_the_generator_rules(call, function):
    breaker = Breaker("b", consecutive_failures=1, fallback=["instead"])
    results = [await items_of(call(breaker, function, action)) for action in (ok, fail, ok)]
    assert results == [["ok"], ["instead"], ["instead"]]
    assert_counts(breaker, successes=1, failures=1, rejected=1)
