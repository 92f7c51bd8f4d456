import asyncio
import copy
import functools
import inspect
import pickle
import typing
from unittest import mock

import pytest

from libbreaker import Breaker, CallTimeoutError, CircuitOpenError, remaining
from support import Down, assert_counts, fail, hang, items_of, settle, spawn

shared = Breaker("shared")


@shared
def charge(order: int, *, currency: str = "EUR") -> str:
    """Charges an order."""
    return f"{order} {currency}"


def test_a_function_keeps_its_face():
    assert charge(1, currency="USD") == "1 USD"
    assert (charge.__name__, charge.__doc__, charge.__module__) == ("charge", "Charges an order.", __name__)
    assert str(inspect.signature(charge)) == "(order: int, *, currency: str = 'EUR') -> str"
    assert typing.get_type_hints(charge)["order"] is int
    assert pickle.loads(pickle.dumps(charge)) is charge is copy.deepcopy(charge)
    assert inspect.isfunction(charge) and not inspect.iscoroutinefunction(charge)
    with pytest.raises(TypeError):
        mock.create_autospec(charge)()


async def test_methods_of_every_kind():
    breaker = Breaker("b")

    class Client:
        @breaker.wrap(fallback=lambda error, self, key: (self, key))
        def get(self, key):
            fail()

        @breaker
        async def fetch(self):
            return self

        @classmethod
        @breaker
        def inner(cls):
            return cls

        @breaker
        @classmethod
        def outer(cls):
            return cls

        @breaker
        @staticmethod
        def static(value):
            return value

        async def __call__(self):
            return "called"

    client = Client()
    assert client.get("k") == Client.get(client, "k") == (client, "k")
    assert await client.fetch() is client
    assert (client.inner(), client.outer(), client.static(1)) == (Client, Client, 1)
    assert await breaker(client)() == "called"
    assert_counts(breaker, successes=5, failures=2)


def test_any_other_callable_becomes_a_function():
    for target in "a b".split, functools.partial(str.split, "a b"):
        wrapped = shared(target)
        assert wrapped(sep=" ") == ["a", "b"]
        assert inspect.isfunction(wrapped) and not hasattr(wrapped, "__self__")


def test_the_kind_is_kept():
    def generator():
        yield

    async def async_generator():
        yield

    assert inspect.iscoroutinefunction(shared(hang))
    assert inspect.isgeneratorfunction(shared(generator))
    assert inspect.isasyncgenfunction(shared(async_generator))


def test_a_generator_holds_its_permit_from_first_item_to_last(clock):
    breaker = Breaker("b", clock=clock, timeout=1, slow_call=1, slow_call_rate=1, min_calls=1)

    @breaker
    def echo():
        sent = yield remaining()
        try:
            yield sent, remaining()
        except KeyError:
            yield "caught"
        return "done"

    stream = echo()
    assert_counts(breaker, in_flight=0)
    assert (next(stream), remaining()) == (1, None)
    clock.advance(60)
    assert stream.send("sent") == ("sent", None)
    assert stream.throw(KeyError()) == "caught"
    assert_counts(breaker, in_flight=1)
    with pytest.raises(StopIteration, match="done"):
        next(stream)
    assert_counts(breaker, in_flight=0, successes=1, window_slow=0, state="closed")


def scripted(kind, *attempts):
    """A generator function that plays one list for each attempt, raising the errors in it."""
    scripts = iter(attempts)

    def generator():
        for item in next(scripts):
            if isinstance(item, Exception):
                raise item
            yield item

    async def async_generator():
        for item in generator():
            yield item

    return generator if kind == "sync" else async_generator


@pytest.mark.parametrize("kind", ["sync", "async"])
class TestStreams:
    async def test_only_a_failure_before_the_first_item_is_retried(self, kind):
        breaker = Breaker("b", retries=5, retry_delay=0, fallback=["unused"])
        assert await items_of(breaker(scripted(kind, [Down()], [1, 2]))()) == [1, 2]
        with pytest.raises(Down):
            await items_of(breaker(scripted(kind, [1, Down()]))())
        assert await items_of(breaker(scripted(kind, []))()) == []
        assert_counts(breaker, retries=1, failures=2, successes=2, fallbacks=0, in_flight=0)

    async def test_the_fallback_is_iterated(self, kind):
        for fallback, expected in (None, []), ([1, 2], [1, 2]), (scripted(kind, [3]), [3]):
            assert await items_of(Breaker("b", fallback=fallback)(scripted(kind, [Down()]))()) == expected

    async def test_a_rejection_comes_at_the_first_iteration(self, kind):
        stream = Breaker("b", mode="force_open")(scripted(kind, [1]))()
        with pytest.raises(CircuitOpenError):
            await items_of(stream)

    async def test_closing_early_is_neutral_however_late(self, kind, clock):
        breaker = Breaker("b", clock=clock, consecutive_failures=1)
        stream = breaker(scripted(kind, [1, 2]))()
        assert (next(stream) if kind == "sync" else await anext(stream)) == 1
        clock.advance(60)
        stream.close() if kind == "sync" else await stream.aclose()
        assert_counts(breaker, ignored=1, in_flight=0, state="closed")


async def test_an_async_generator_is_timed_until_its_first_item(clock):
    breaker, cleaned = Breaker("b", clock=clock, timeout=1), []

    @breaker
    async def stream(gate):
        try:
            await gate.wait()
            yield (yield 1)
            gate.clear()
            await gate.wait()
        finally:
            cleaned.append(True)

    task = await spawn(items_of(stream(asyncio.Event())))
    clock.advance(1)
    with pytest.raises(CallTimeoutError):
        await task

    gate = asyncio.Event()
    gate.set()
    items = stream(gate)
    assert (await anext(items), await items.asend("sent")) == (1, "sent")
    task = await spawn(items_of(items))
    clock.advance(60)
    await settle()
    gate.set()
    assert await task == []
    assert cleaned == [True, True]
    assert_counts(breaker, timeouts=1, successes=1)
