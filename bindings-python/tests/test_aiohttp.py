import asyncio
import contextlib
import io
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from http_clients import every_case, replay
from libbreaker import CallTimeoutError, CircuitOpenError, ConfigError, InjectedError, Registry
from libbreaker.aiohttp import BreakerMiddleware
from support import PATIENCE, assert_counts, hang, settle, spawn, until

NETWORK_ERRORS = (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError, aiohttp.ClientPayloadError)
STRICT = {"consecutive_failures": 1, "retries": 1, "retry_delay": 0}


@contextlib.asynccontextmanager
async def protected(url, connections=1, inner=(), **options):
    """A session and the origin's breaker. With one connection, a response that is not released blocks the next."""
    registry = Registry(clock=options.pop("clock", None))
    breaker, connector = registry.get(url, **options), aiohttp.TCPConnector(limit=connections)
    middlewares = [BreakerMiddleware(registry=registry), *inner]
    async with (
        asyncio.timeout(PATIENCE),
        aiohttp.ClientSession(url, connector=connector, middlewares=middlewares) as it,
    ):
        yield it, breaker
        await settle()
        assert (len(connector._acquired), breaker.snapshot().in_flight) == (0, 0)


@contextlib.asynccontextmanager
async def application(handler):
    server = web.Server(handler, handler_cancellation=True)
    await (runner := web.ServerRunner(server, shutdown_timeout=0)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def text_of(request):
    async with request as response:
        return await response.text()


async def chunks(*pieces):
    for piece in pieces:
        yield await piece() if callable(piece) else piece


@contextlib.contextmanager
def client(**options):
    async def connect():
        return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=1), middlewares=[middleware])

    async def send(method, url, body, headers):
        async with session.request(method, url, data=body, headers=headers) as response:
            return SimpleNamespace(status_code=response.status, text=await response.text())

    middleware = BreakerMiddleware(**options)
    with asyncio.Runner() as runner:
        session = runner.run(connect())
        try:
            yield middleware.registry, lambda *args, headers: runner.run(send(*args, headers))
        finally:
            runner.run(session.close())


@every_case
def test_case(server, case):
    replay(server, client, case, NETWORK_ERRORS)


@pytest.mark.parametrize("options", [{"open_for": "soon"}, {"key": "name"}])
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        BreakerMiddleware(**options)


async def test_a_key_names_the_breaker_and_a_requests_own_middlewares_replace_the_sessions(server):
    middleware = BreakerMiddleware(key=lambda request: request.method, consecutive_failures=1)
    async with aiohttp.ClientSession(server.url, middlewares=[middleware]) as session:
        await text_of(session.get("/status/503"))
        assert await text_of(session.get("/status/200", middlewares=[])) == "status 200"
        with pytest.raises(CircuitOpenError):
            await session.get("/status/200", middlewares=[middleware])
    assert list(middleware.registry.snapshot().breakers) == ["GET"]


async def test_a_fallback_gives_a_web_response_or_a_real_one(server):
    async with protected(server.url, fallback=lambda: web.json_response({"items": []}, status=203)) as (
        session,
        breaker,
    ):
        async with session.get("/status/503", raise_for_status=True) as response:
            assert (response.status, response.url.path, await response.json()) == (203, "/status/503", {"items": []})
            assert "203" in repr(response) and response.headers["content-type"].startswith("application/json")
        for body in b"", b"spare" * 100_000:
            breaker.configure(fallback=web.Response(body=body))
            assert await (await session.get("/status/503")).content.read() == body
        breaker.configure(fallback=lambda error: error.value)
        assert await text_of(session.get("/status/503")) == "status 503"
        breaker.configure(fallback={"items": []})
        with pytest.raises(TypeError, match=r"the fallback must give an aiohttp\.ClientResponse"):
            await session.get("/status/503")


async def test_a_timeout_is_retried_and_is_aiohttps_kind_of_error_too(server):
    async with protected(server.url, timeout="50ms", retries=1, retry_delay=0) as (session, breaker):
        with pytest.raises(aiohttp.ServerTimeoutError) as raised:
            await session.get("/hang")
    assert isinstance(raised.value, CallTimeoutError)
    assert_counts(breaker, retries=1, successes=0)


async def test_nothing_is_retried_once_the_callers_total_timeout_has_passed(server):
    async with protected(server.url, retries=3, retry_delay=0) as (session, breaker):
        await text_of(session.get("/status/200"))
        with pytest.raises(TimeoutError):
            await session.get("/hang", timeout=aiohttp.ClientTimeout(total=0.1))
    assert_counts(breaker, failures=1, retries=0)


@pytest.mark.parametrize(("method", "retries", "sent"), [("GET", 0, 2), ("GET", 2, 4), ("POST", 2, 1)])
async def test_aiohttps_own_resend_happens_once_and_is_part_of_an_attempt(server, method, retries, sent):
    async with protected(server.url, retries=retries, retry_delay=0, consecutive_failures=9) as (session, breaker):
        for _ in range(2):
            with pytest.raises(NETWORK_ERRORS):
                await session.request(method, "/reset")
    assert server.stats()["requests"] == 2 * sent
    assert_counts(breaker, failures=2 * max(sent - 1, 1))


async def test_a_kept_connection_that_the_server_drops_is_no_failure():
    async def handler(request):
        if request.transport in used:
            request.transport.close()
        used.add(request.transport)
        return web.Response(text="whole")

    used = set()
    async with application(handler) as url, protected(url) as (session, breaker):
        assert [await text_of(session.get("/")) for _ in range(2)] == ["whole"] * 2
    assert len(used) == 2
    assert_counts(breaker, successes=2, failures=0, ignored=0)


def form(value):
    data = aiohttp.FormData()
    data.add_field("order", value, filename="order.txt")
    return data


@pytest.mark.parametrize(
    ("more", "sent"),
    [
        (lambda: {"data": chunks(b"order ", b"7")}, 1),
        (lambda: {"data": io.BytesIO(b"order 7")}, 1),
        (lambda: {"data": form(io.BytesIO(b"order 7"))}, 1),
        (lambda: {"data": form(b"order 7")}, 2),
        (lambda: {"json": "order 7", "expect100": True}, 2),
    ],
)
async def test_only_a_body_that_is_in_memory_is_sent_twice(server, more, sent):
    async with protected(server.url, retries=1, retry_delay=0) as (session, _):
        assert "order 7" in await text_of(session.put("/echo?status=503", **more()))
    assert ["order 7" in entry["body"] for entry in server.stats()["log"]] == [True] * sent


async def fails():
    raise ConnectionResetError("the gateway's own client has gone")


@pytest.mark.parametrize(
    ("more", "error"),
    [
        (lambda: {"headers": {"Note": "a\r\nb"}}, ValueError),
        (lambda: {"data": chunks(b"order ", fails)}, aiohttp.ClientOSError),
        (lambda: {"data": chunks(7)}, aiohttp.ClientConnectionError),
    ],
)
async def test_the_callers_own_mistakes_are_neutral(server, more, error):
    async with protected(server.url, **STRICT) as (session, breaker):
        with pytest.raises(error):
            await session.put("/echo", **more())
    assert_counts(breaker, state="closed", ignored=1, retries=0)


async def test_an_upload_whose_source_stalls_is_neutral(server, clock):
    async def stall():
        clock.advance("1min")
        await hang()

    async with protected(server.url, timeout="1min", clock=clock, **STRICT) as (session, breaker):
        with pytest.raises(CallTimeoutError):
            await session.put("/echo", data=chunks(b"order ", stall))
    assert_counts(breaker, state="closed", ignored=1)


async def test_a_server_that_hangs_up_during_an_upload_has_failed():
    async def handler(request):
        request.transport.close()
        await hang()

    async with application(handler) as url, protected(url, **STRICT) as (session, breaker):
        with pytest.raises(NETWORK_ERRORS):
            await session.put("/", data=chunks(b"order ", hang))
    assert_counts(breaker, failures=1, rejected=0)


async def test_a_full_connector_is_neutral_and_is_retried(server):
    async with protected(server.url, **STRICT) as (session, breaker), session.get("/stall"):
        with pytest.raises(aiohttp.ConnectionTimeoutError):
            await session.get("/status/200", timeout=aiohttp.ClientTimeout(connect=0.01))
        breaker.configure(timeout="10ms")
        with pytest.raises(CallTimeoutError):
            await session.get("/status/200")
    assert_counts(breaker, failures=0, ignored=4, retries=2)


async def test_of_those_that_time_out_together_only_the_one_with_a_connection_counts(server, clock):
    async with protected(server.url, timeout="1min", clock=clock) as (session, breaker):
        tasks = [await spawn(text_of(session.get("/hang"))) for _ in range(10)]
        clock.advance("1min")
        assert all(isinstance(e, CallTimeoutError) for e in await asyncio.gather(*tasks, return_exceptions=True))
    assert_counts(breaker, timeouts=1, ignored=9)


@pytest.mark.parametrize(("waited", "timeouts"), [(9, 1), (10, 0)])
async def test_a_timeout_that_the_wait_for_a_connection_explains_is_neutral(server, clock, waited, timeouts):
    async with protected(server.url, timeout=20, clock=clock) as (session, breaker):
        async with session.get("/stall"):
            request = await spawn(text_of(session.get("/hang")))
            clock.advance(waited)
        await asyncio.to_thread(until, lambda: server.stats()["requests"] == 2)
        clock.advance(20 - waited)
        with pytest.raises(CallTimeoutError):
            await request
    assert_counts(breaker, timeouts=timeouts, ignored=1 - timeouts)


async def joined(pieces):
    return b"".join([piece[0] if isinstance(piece, tuple) else piece async for piece in pieces])


READS = {
    "read": lambda response: response.read(),
    "lines": lambda response: joined(response.content),
    "iter_any": lambda response: joined(response.content.iter_any()),
    "iter_chunked": lambda response: joined(response.content.iter_chunked(2)),
    "iter_chunks": lambda response: joined(response.content.iter_chunks()),
    "readexactly": lambda response: response.content.readexactly(8),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
async def test_every_way_to_read_a_body_is_watched(read):
    async def handler(request):
        await (response := web.StreamResponse(headers={"content-length": "8"})).prepare(request)
        await response.write(b"half")
        await response.write(b"more") if await goes_on.get() else request.transport.close()
        return response

    goes_on = asyncio.Queue()
    async with application(handler) as url, protected(url) as (session, breaker):
        async with session.get("/") as response:
            goes_on.put_nowait(True)
            assert isinstance(response.content, aiohttp.StreamReader)
            assert await read(response) == b"halfmore"
        async with session.get("/") as response:
            goes_on.put_nowait(False)
            with pytest.raises(aiohttp.ClientPayloadError):
                await read(response)
    assert_counts(breaker, failures=1)


async def test_a_body_that_cannot_be_decompressed_is_a_failure(origin):
    async with protected(origin.url) as (session, breaker):
        assert await text_of(session.get("/gzip")) == "whole"
        with pytest.raises(aiohttp.ClientError):
            await text_of(session.get("/bad-gzip"))
    assert_counts(breaker, failures=1)


async def test_a_stalled_body_counts_and_one_that_is_closed_under_its_reader_does_not(server):
    async with protected(server.url, max_concurrent=1) as (session, breaker):
        response = await session.get("/stall")
        reading = await spawn(response.read())
        response.close()
        with pytest.raises(aiohttp.ClientConnectionError):
            await reading
        assert_counts(breaker, successes=1, failures=0, in_flight=0)
        with pytest.raises(aiohttp.SocketTimeoutError):
            await text_of(session.get("/stall", timeout=aiohttp.ClientTimeout(sock_read=0.1)))
    assert_counts(breaker, failures=1)


@pytest.mark.parametrize(("waited", "failures"), [("999ms", 0), ("1s", 1)])
async def test_a_cancelled_read_counts_only_if_the_body_had_stalled(server, clock, waited, failures):
    async with protected(server.url, clock=clock) as (session, breaker), session.get("/stall") as response:
        assert await response.content.readexactly(4) == b"half"
        clock.advance("1h")
        reading = await spawn(response.read())
        clock.advance(waited)
        reading.cancel()
        await asyncio.wait([reading])
    assert_counts(breaker, failures=failures)


async def test_each_step_of_a_redirect_is_a_call_and_a_websocket_only_its_handshake(clock):
    async def handler(request):
        if request.path != "/socket":
            return web.Response(status=307, headers={"location": "/socket"})
        await (socket := web.WebSocketResponse()).prepare(request)
        async for message in socket:
            await socket.send_str(message.data)
        return socket

    async with application(handler) as url, protected(url, clock=clock, timeout="1s") as (session, breaker):
        async with session.ws_connect("/") as socket:
            assert_counts(breaker, successes=2, in_flight=0)
            clock.advance("1h")
            await socket.send_str("hello")
            assert await socket.receive_str() == "hello"
        breaker.trip()
        with pytest.raises(CircuitOpenError):
            await session.ws_connect("/socket")


@pytest.mark.parametrize("ending", ["answer", "cancel"])
async def test_a_hedge_sends_a_fresh_copy_of_the_request_and_no_loser_stays_open(clock, ending):
    async def sign(request, handler):
        request.headers.add("signature", "7")
        return await handler(request)

    async def handler(request):
        arrivals.put_nowait((await request.read(), request.headers.getall("signature"), answer := asyncio.Event()))
        try:
            await answer.wait()
        finally:
            ends.put_nowait(None)
        return web.Response(text="second")

    arrivals, ends = asyncio.Queue(), asyncio.Queue()
    async with application(handler) as url, protected(url, 2, [sign], clock=clock, hedge_after=0.1) as (it, breaker):
        call = asyncio.create_task(text_of(it.put("/", data=b"load")))
        first = await arrivals.get()
        clock.advance("100ms")
        second = await arrivals.get()
        assert first[:2] == second[:2] == (b"load", ["7"])
        second[2].set() if ending == "answer" else call.cancel()
        await asyncio.gather(ends.get(), ends.get(), asyncio.wait([call]))
    assert call.cancelled() if ending == "cancel" else call.result() == "second"
    assert_counts(breaker, hedges=1, failures=0)


@pytest.mark.parametrize(("method", "retries"), [("GET", 2), ("POST", 0)])
async def test_an_injected_failure_is_retried_only_where_a_real_one_is(origin, method, retries):
    async with protected(origin.url, inject_failure_rate=1, retries=2, retry_delay=0) as (session, breaker):
        with pytest.raises(InjectedError):
            await session.request(method, "/")
    assert (breaker.snapshot().retries, origin.seen) == (retries, [])
