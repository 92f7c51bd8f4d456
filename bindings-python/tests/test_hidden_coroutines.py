"""Callables that give a coroutine without being an `async def`."""

import asyncio
import functools
import gc
import inspect

import pytest

from libbreaker import Breaker, CallTimeoutError, CircuitOpenError, remaining
from support import Down, assert_counts, fail, hang, items_of, ok, settle, spawn


async def fetch(action):
    await asyncio.sleep(0)
    value = action()
    return await value if inspect.isawaitable(value) else value


class Client:
    async def __call__(self, action):
        return await fetch(action)


def passing_on(function):
    return functools.wraps(function)(lambda *args: function(*args))


def running(function):
    return functools.wraps(function)(lambda *args: asyncio.run(function(*args)))


def dispatching_to(function):
    dispatcher = functools.singledispatch(lambda value: NotImplemented)
    dispatcher.register(type(ok), function)
    return dispatcher


class Service:
    @passing_on
    async def get(self, action):
        return await fetch(action)


WRAPPING = {
    "partial of an object": functools.partial(Client()),
    "singledispatch": functools.singledispatch(fetch),
    "sync decorator": passing_on(fetch),
    "partial of a decorated method": functools.partial(Service().get),
}
ALL = WRAPPING | {"lambda": lambda action: fetch(action), "registered for dispatch": dispatching_to(fetch)}


@pytest.mark.parametrize("target", ALL.values(), ids=ALL)
class TestEveryDisguise:
    def test_it_is_retried_counted_and_falls_back(self, target):
        breaker = Breaker("b", retries=1, retry_delay=0, consecutive_failures=4)
        protected = breaker.wrap(fallback=lambda error, action: fetch(lambda: type(error)))(target)
        assert [asyncio.run(protected(fail)) for _ in range(3)] == [Down, Down, CircuitOpenError]
        assert_counts(breaker, failures=4, successes=0, ignored=0, rejected=1)

    async def test_it_times_out(self, clock, target):
        protected = Breaker("b", clock=clock, timeout=1)(target)
        for _ in range(2):
            call = protected(hang)
            assert remaining() is None
            task = await spawn(call)
            clock.advance(1)
            with pytest.raises(CallTimeoutError):
                await task
        assert await protected(lambda: remaining()) == 1

    async def test_it_waits_in_a_queue_without_blocking_the_loop(self, target):
        breaker = Breaker("b", max_concurrent=1, max_queue=5)
        protected = breaker(target)
        assert await asyncio.gather(*(protected(ok) for _ in range(5))) == ["ok"] * 5
        assert_counts(breaker, successes=5, ignored=0)

    async def test_after_its_first_call_it_begins_when_it_is_awaited(self, target):
        breaker = Breaker("b")
        protected = breaker(target)
        await protected(ok)
        call = protected(ok)
        breaker.trip()
        with pytest.raises(CircuitOpenError):
            await call

    async def test_its_first_call_can_be_a_probe(self, clock, target):
        breaker = Breaker("b", clock=clock)
        breaker.trip(1)
        clock.advance(1)
        assert await breaker(target)(breaker(ok)) == "ok"
        assert breaker.state == "closed"

    async def test_a_first_call_that_never_starts_holds_nothing_and_warns_of_nothing(self, target):
        breaker = Breaker("b")
        asyncio.create_task(breaker(target)(ok)).cancel()
        await settle()
        gc.collect()
        assert_counts(breaker, in_flight=0, failures=0)


@pytest.mark.parametrize("target", WRAPPING.values(), ids=WRAPPING)
async def test_a_wrapper_of_an_async_def_gives_a_coroutine_even_if_its_first_call_cannot_run(target):
    assert await Breaker("b", mode="force_open", fallback="instead")(target)(ok) == "instead"
    breaker = Breaker("b", max_concurrent=1, max_queue=1)
    with breaker.start():
        task = await spawn(breaker(target)(ok))
    assert await task == "ok"


def test_a_wrapper_that_runs_the_coroutine_itself_stays_sync():
    breaker = Breaker("b", consecutive_failures=1, fallback="instead")
    protected = breaker(running(fetch))
    assert [protected(ok), protected(fail), protected(ok), breaker(running(fetch))(ok)] == ["ok"] + ["instead"] * 3

    async def on_a_loop():
        return protected(ok)

    assert asyncio.run(on_a_loop()) == "instead"


async def test_a_decorated_method_by_name():
    breaker = Breaker("b", consecutive_failures=1)
    for action, expected in (ok, "ok"), (fail, "instead"), (ok, "instead"):
        assert await breaker.execute_method(Service(), "get", [action], "instead") == expected


async def test_a_partial_of_an_object_keeps_the_objects_kind():
    class Lines:
        def __call__(self):
            yield fail()

    breaker = Breaker("b", fallback=["instead"])
    assert inspect.iscoroutinefunction(breaker(functools.partial(Client())))
    assert await items_of(breaker(functools.partial(Lines()))()) == ["instead"]


async def test_a_future_is_still_refused():
    with pytest.raises(TypeError, match="awaitable"):
        Breaker("b")(lambda: asyncio.get_running_loop().create_future())()


def test_a_proxy_that_is_wrapped_without_end_is_an_ordinary_target():
    class Proxy:
        def __getattr__(self, name):
            if name == "__wrapped__":
                return Proxy()
            raise AttributeError(name)

        __call__ = staticmethod(ok)

    assert Breaker("b")(Proxy())() == "ok"
