"""Hedges and injected trouble in the HTTP adapters, against a server that answers when it is told to."""

import asyncio
import contextlib

import pytest
import requests

from http_clients import CLIENTS, AsyncBreakerTransport, guard, httpx
from libbreaker import CallTimeoutError, InjectedError, Registry
from support import PATIENCE, assert_counts, settle, spawn


class Connection:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def answer(self, status, text, length=None):
        self.writer.write(f"HTTP/1.1 {status} X\r\ncontent-length: {length or len(text)}\r\n\r\n{text}".encode())

    async def closed(self):
        with contextlib.suppress(ConnectionError):
            await self.reader.read()


class Rig:
    def __init__(self, clock, guarded, inner, options):
        self.clock, self.arrivals, self.writers = clock, asyncio.Queue(), []
        registry = Registry(clock=clock)
        self.breaker = registry.get("origin", hedge_after="100ms", **options)
        ours = {"registry": registry, "key": lambda _: "origin"}
        client = httpx.AsyncClient(transport=inner if guarded else AsyncBreakerTransport(inner, **ours), timeout=None)
        self.client = guard(client, **ours) if guarded else client

    async def accept(self, reader, writer):
        self.writers.append(writer)
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            await reader.readuntil(b"\r\n\r\n")
            self.arrivals.put_nowait(Connection(reader, writer))

    async def send(self, method="GET", **more):
        """The call's task, and its first connection."""
        return asyncio.create_task(self.client.request(method, self.url, **more)), await self.arrivals.get()

    async def hedge(self):
        self.clock.advance("100ms")
        return await self.arrivals.get()


@contextlib.asynccontextmanager
async def rigged(clock, guarded=False, inner=None, **options):
    rig = Rig(clock, guarded, inner or httpx.AsyncHTTPTransport(), options)
    async with asyncio.timeout(PATIENCE), await asyncio.start_server(rig.accept, "127.0.0.1", 0) as server, rig.client:
        rig.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        try:
            yield rig
        finally:
            for writer in rig.writers:
                writer.close()


@pytest.mark.parametrize("guarded", [False, True])
async def test_a_hedge_sends_the_same_body_and_the_loser_is_closed(clock, guarded):
    async with rigged(clock, guarded, timeout="1s") as rig:
        call, first = await rig.send("PUT", content=b"load")
        second = await rig.hedge()
        assert await second.reader.readexactly(4) == b"load"
        second.answer(200, "second")
        assert ((await call).text, (await call).elapsed is not None) == ("second", True)
        await first.closed()
        assert_counts(rig.breaker, hedges=1, successes=1, ignored=1, in_flight=0)


async def test_a_guarded_client_hedges_a_body_that_stalls(clock):
    async with rigged(clock, guarded=True) as rig:
        call, first = await rig.send()
        first.answer(200, "half", length=8)
        (await rig.hedge()).answer(200, "second")
        assert (await call).text == "second"
        await first.closed()


async def test_a_failed_response_is_closed_while_the_other_request_goes_on(clock):
    async with rigged(clock) as rig:
        call, first = await rig.send()
        second = await rig.hedge()
        second.answer(503, "half", length=8)
        await second.closed()
        first.answer(200, "first")
        assert (await call).text == "first"


@pytest.mark.parametrize("retries", [0, 1])
async def test_the_last_failed_response_is_the_callers_unless_a_retry_follows(clock, retries):
    async with rigged(clock, retries=retries, retry_delay=0) as rig:
        call, first = await rig.send()
        second = await rig.hedge()
        second.answer(503, "half", length=8)
        await second.closed()
        first.answer(500, "first")
        if retries:
            await first.closed()
            (await rig.arrivals.get()).answer(200, "third")
        assert (await call).text == ("third" if retries else "first")


async def test_of_two_responses_at_once_the_loser_is_closed(clock):
    class Together(httpx.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            responses.append(response := await super().handle_async_request(request))
            if len(responses) == 2:
                asyncio.get_running_loop().call_soon(both.set)
            await both.wait()
            return response

    responses, both = [], asyncio.Event()
    async with rigged(clock, inner=Together()) as rig:
        call, first = await rig.send()
        second = await rig.hedge()
        first.answer(200, "first")
        second.answer(200, "half", length=8)
        assert (await call).text == "first"
        assert [response.is_closed for response in responses] == [True, True]


@pytest.mark.parametrize("turns", range(16))
async def test_a_loser_leaves_nothing_in_the_pool_however_far_it_has_come(clock, turns):
    class FirstAnswersSoonAfterTheHedge(httpx.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            if clock.now:
                hedged.set()
                return await super().handle_async_request(request)
            await hedged.wait()
            for _ in range(turns):
                await asyncio.sleep(0)
            return httpx.Response(200)

    hedged, inner = asyncio.Event(), FirstAnswersSoonAfterTheHedge()
    async with rigged(clock, inner=inner) as rig:
        call = await spawn(rig.client.get(rig.url))
        clock.advance("100ms")
        await call
        assert inner._pool.connections == []


async def test_cancelling_closes_every_request(clock):
    async with rigged(clock, guarded=True) as rig:
        call, first = await rig.send()
        first.answer(200, "half", length=8)
        second = await rig.hedge()
        call.cancel()
        await asyncio.gather(first.closed(), second.closed(), asyncio.wait([call]))
        assert_counts(rig.breaker, ignored=2, in_flight=0)


async def test_each_attempt_is_blamed_by_itself(clock):
    one_connection = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_connections=1))
    async with rigged(clock, inner=one_connection, timeout="1s") as rig:
        neutral = asyncio.Event()
        rig.breaker.on("ignored", lambda _: neutral.set())
        call, _ = await rig.send(timeout=httpx.Timeout(None, pool=0.01))
        clock.advance("100ms")
        await neutral.wait()
        clock.advance("900ms")
        with pytest.raises(CallTimeoutError):
            await call
        assert_counts(rig.breaker, hedges=1, ignored=1, timeouts=1)


async def chunks():
    yield b"load"


@pytest.mark.parametrize(
    ("method", "more", "hedges"),
    [
        ("POST", dict, 0),
        ("PUT", lambda: {"content": chunks()}, 0),
        ("POST", lambda: {"headers": {"Idempotency-Key": "7"}}, 1),
    ],
)
async def test_only_what_may_be_retried_is_hedged(clock, method, more, hedges):
    async with rigged(clock) as rig:
        call, first = await rig.send(method, **more())
        clock.advance("500ms")
        await settle()
        assert_counts(rig.breaker, hedges=hedges)
        if hedges:
            await rig.arrivals.get()
        first.answer(200, "first")
        assert (await call).text == "first"


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize(("method", "retries"), [("GET", 2), ("POST", 0)])
def test_an_injected_failure_is_retried_only_where_a_real_one_is(origin, client, method, retries):
    with client(inject_failure_rate=1, retries=2, retry_delay=0) as (registry, send):
        with pytest.raises(InjectedError):
            send(method, origin.url)
        assert_counts(registry.get(origin.url), failures=retries + 1, retries=retries)
    assert origin.seen == []


@pytest.mark.parametrize("client", CLIENTS)
def test_an_injected_delay_comes_first_and_may_end_in_the_clients_own_timeout(origin, client):
    with client(inject_delay="5ms") as (registry, send):
        assert send("GET", origin.url).text == "whole"
        registry.get(origin.url).configure(timeout="1ms")
        with pytest.raises((httpx.TimeoutException, requests.Timeout)):
            send("GET", origin.url)
        assert_counts(registry.get(origin.url), timeouts=1, injected_delays=2)
    assert origin.seen == ["/"]
