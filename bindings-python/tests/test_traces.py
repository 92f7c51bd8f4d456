import asyncio
import contextlib
import gc
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from opentelemetry.sdk.trace import TracerProvider

from libbreaker import Breaker, CallTimeoutError, Registry
from libbreaker.httpx import guard
from libbreaker.opentelemetry import trace_events
from support import PATIENCE, fail, hang, ok, settle, spawn, until

tracer = TracerProvider(shutdown_on_exit=False).get_tracer("test")


@contextlib.contextmanager
def span():
    """Gives a list that has the span's events at the end, whether or not the block fails."""
    events = []
    with tracer.start_as_current_span("test") as current, contextlib.suppress(Exception):
        yield events
    events += [(event.name, dict(event.attributes)) for event in current.events]


def in_span(function, *args, **kwargs):
    with span() as events:
        function(*args, **kwargs)
    return events


async def in_span_async(function, *args, **kwargs):
    with span() as events:
        await function(*args, **kwargs)
    return events


def traced(name="test", **options):
    breaker = Breaker(name, **options)
    trace_events(breaker)
    return breaker


def assert_each_got(expected, spans, key="breaker.command"):
    """The calls were named a, b and c, and each span must have the events of its own."""
    found = [[(name, attributes[key]) for name, attributes in events] for events in spans]
    assert found == [[(f"breaker.{name}", own) for name in expected] for own in "abc"]


async def side_by_side(breaker, target, *steps, **options):
    """Makes three calls, and then takes each step in a span that must get no event."""
    calls = [await spawn(in_span_async(breaker.execute_async, target, command=own, **options)) for own in "abc"]
    for step in steps:
        assert in_span(step) == []
        await settle()
    return await asyncio.wait_for(asyncio.gather(*calls), PATIENCE)


async def test_each_event_has_its_name_and_attributes_and_no_errors_message(clock):
    breaker = traced(clock=clock, timeout="2s", retries=1, retry_delay=0, hedge_after="1s", hedges=1)
    attempts = iter([hang, hang, fail])
    call = await spawn(in_span_async(breaker.execute_async, lambda: next(attempts)(), None, command="read"))
    for _ in range(3):
        clock.advance("1s")
        await settle()
    own = {"breaker.name": "test", "breaker.command": "read"}
    timeout = ("breaker.timeout", own | {"breaker.duration": 2, "breaker.counted": True})
    assert await call == [
        ("breaker.hedge", own | {"breaker.attempt": 2}),
        timeout,
        timeout,
        ("breaker.retry", own | {"breaker.attempt": 3, "breaker.delay": 0, "error.type": "CallTimeoutError"}),
        ("breaker.fallback", own | {"error.type": "Down"}),
    ]


@pytest.mark.parametrize("mode", ["enforce", "dry_run"])
def test_a_rejection_says_whether_it_was_real(clock, mode):
    breaker = traced(clock=clock, mode=mode)
    breaker.trip("30s")
    expected = {"breaker.reason": "open", "breaker.dry_run": mode == "dry_run", "breaker.retry_after": 30}
    assert in_span(breaker.execute, ok) == [("breaker.rejected", {"breaker.name": "test"} | expected)]


def test_a_url_loses_its_credentials():
    breaker = traced("postgres://ann:p@ss@db/shop")
    [(_, attributes)] = in_span(breaker.execute, fail, None, command="GET https://key@api/@me")
    assert (attributes["breaker.name"], attributes["breaker.command"]) == ("postgres://db/shop", "GET https://api/@me")


def test_an_event_is_recorded_once_however_often_its_breaker_is_traced():
    registry = Registry({"bulkheads": {"pool": {"max_concurrent": 1}}, "defaults": {"bulkhead": "pool"}})
    stops = [trace_events(registry), trace_events(registry), trace_events(registry.get("later"))]
    attributes = {"breaker.name": "later", "breaker.bulkhead": "pool", "error.type": "Down"}
    for stop in stops:
        assert in_span(registry.get("later").execute, fail, None) == [("breaker.fallback", attributes)]
        stop()
    assert in_span(registry.get("later").execute, fail, None) == []
    with pytest.raises(TypeError, match="takes a Breaker or a Registry, not Tracer"):
        trace_events(tracer)


def test_a_success_a_plain_failure_and_a_call_with_no_span_add_nothing():
    breaker = traced()
    assert breaker.execute(fail, 1) == 1
    assert in_span(breaker.execute, ok) == in_span(breaker.execute, fail) == []


def test_a_sync_call_that_ends_late_has_timed_out(clock):
    breaker = traced(clock=clock, timeout="1s")
    attributes = {"breaker.name": "test", "breaker.duration": 3, "breaker.counted": True}
    assert in_span(breaker.execute, lambda: clock.advance("3s")) == [("breaker.timeout", attributes)]


async def test_a_timeout_that_the_circuit_does_not_count_is_shown_and_an_inner_breakers_only_once(clock):
    # The wait in the queue uses up most of the deadline, so the dependency is not to blame.
    inner = traced(clock=clock, deadline="2s", max_concurrent=1, max_wait="2s")
    outer, permit = traced(ignore=CallTimeoutError), inner.start()
    call = await spawn(in_span_async(outer.execute_async, lambda: inner.execute_async(hang)))
    clock.advance("1500ms")
    permit.success()
    await settle()
    clock.advance("500ms")
    attributes = {"breaker.name": "test", "breaker.duration": 0.5, "breaker.counted": False}
    assert await call == [("breaker.timeout", attributes)]


async def test_timers_leave_each_event_on_its_own_calls_span():
    breaker = traced(timeout="5ms", retries=1, retry_delay="2ms", consecutive_failures=100)
    assert_each_got(["timeout", "retry", "timeout", "fallback"], await side_by_side(breaker, hang, fallback=None))


async def test_so_do_hedges_and_a_deadline_that_ends_them(clock):
    breaker = traced(clock=clock, hedge_after="1s", deadline="2s")
    spans = await side_by_side(breaker, hang, *[lambda: clock.advance("1s")] * 2)
    assert_each_got(["hedge", "timeout", "timeout"], spans)


async def test_the_loser_of_a_hedge_is_no_timeout(clock):
    breaker, attempts = traced(clock=clock, hedge_after="1s", timeout="5s"), iter([hang] * 3 + [ok] * 3)
    assert_each_got(["hedge"], await side_by_side(breaker, lambda: next(attempts)(), lambda: clock.advance("1s")))


@pytest.fixture(params=["their time passes", "another call opens the circuit"])
def full(request, clock):
    """A breaker whose one slot is taken, and the step that ends the waits for it."""
    breaker = traced(clock=clock, max_concurrent=1, max_wait="1s", consecutive_failures=1)
    permit = breaker.start()
    if request.param == "their time passes":
        yield breaker, lambda: (clock.advance("1s"), breaker.snapshot())
    else:
        yield breaker, permit.failure


async def test_waiting_tasks_get_their_own_rejections(full):
    breaker, end = full
    assert_each_got(["rejected", "fallback"], await side_by_side(breaker, ok, end, fallback=None))


def test_waiting_threads_get_their_own_rejections(full):
    breaker, end = full
    with ThreadPoolExecutor(3) as pool:
        spans = [pool.submit(in_span, breaker.execute, ok, None, command=own) for own in "abc"]
        until(lambda: breaker.snapshot().queued == 3)
        assert in_span(end) == []
    assert_each_got(["rejected", "fallback"], [each.result() for each in spans])


def test_threads_that_retry_together_get_their_own_events():
    breaker, together = traced(retries=1, retry_delay="1ms", consecutive_failures=100), threading.Barrier(3)

    def target():
        together.wait(PATIENCE)
        fail()

    with ThreadPoolExecutor(3) as pool:
        spans = list(pool.map(lambda own: in_span(breaker.execute, target, None, command=own), "abc"))
    assert_each_got(["retry", "fallback"], spans)


def test_a_forgotten_call_leaves_nothing_on_the_span_in_which_it_is_collected(clock):
    class Never:
        def __await__(self):
            yield

    breaker = traced(clock=clock, abandoned_after="1s")
    calls = [breaker.execute_async(Never)]
    calls[0].send(None)
    clock.advance("1min")
    assert in_span(lambda: (calls.clear(), gc.collect())) == []
    assert breaker.snapshot().timeouts == 1


@pytest.fixture
def silent():
    """The URL of a server that never answers, and an adapter's options that name each breaker by its path."""
    registry = Registry()
    trace_events(registry)
    options = {"timeout": "30ms", "retries": 1, "retry_delay": "1ms", "fallback": lambda *_: httpx.Response(203)}
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://ann:secret@127.0.0.1:{server.getsockname()[1]}"
        yield url, options | {"registry": registry, "key": lambda request: request.url.path[1:]}


def test_httpx_in_threads(silent):
    url, options = silent
    with guard(httpx.Client(base_url=url, trust_env=False), **options) as client, ThreadPoolExecutor(3) as pool:
        spans = list(pool.map(lambda own: in_span(client.get, own), "abc"))
    assert_each_got(["timeout", "retry", "timeout", "fallback"], spans, "breaker.name")
    assert "secret" not in repr(spans)


async def test_httpx_in_tasks(silent):
    url, options = silent
    async with guard(httpx.AsyncClient(base_url=url, trust_env=False), **options) as client:
        spans = await asyncio.gather(*(in_span_async(client.get, own) for own in "abc"))
    assert_each_got(["timeout", "retry", "timeout", "fallback"], spans, "breaker.name")
