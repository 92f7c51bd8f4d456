"""Requests that fail on the caller's side say nothing about the dependency."""

import asyncio
import gc
import io
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import urllib3

from http_clients import (
    CLIENTS,
    HTTPX_CLIENTS,
    READERS,
    BreakerTransport,
    async_guard,
    httpx,
    session_with,
    sync_guard,
    sync_httpx,
    sync_requests,
)
from libbreaker import CallTimeoutError
from libbreaker.requests import BreakerAdapter
from support import assert_counts, hang, raising, spawn, until

STRICT = {"consecutive_failures": 1, "retries": 1, "retry_delay": 0}


def assert_neutral(registry, **expected):
    [name] = registry.snapshot().breakers
    assert_counts(registry.get(name), **{"state": "closed", "failures": 0, "ignored": 1, "retries": 0} | expected)


@pytest.mark.parametrize("client", HTTPX_CLIENTS)
@pytest.mark.parametrize(
    ("method", "more", "message"),
    [
        ("GET", {"headers": {"Note": "a\r\nb"}}, "Illegal header value"),
        ("GET", {"headers": {"a b": "c"}}, "Illegal header name"),
        ("G T", {}, "Illegal method"),
        ("PUT", {"body": "order 7", "headers": {"Content-Length": "2"}}, "Too much data"),
        ("PUT", {"body": "order 7", "headers": {"Content-Length": "20"}}, "Too little data"),
    ],
)
def test_what_httpx_refuses_to_send(server, client, method, more, message):
    with client(**STRICT) as (registry, send), pytest.raises(Exception, match=message):
        send(method, f"{server.url}/echo", **more)
    assert_neutral(registry)


@pytest.mark.parametrize("client", HTTPX_CLIENTS)
def test_an_unsupported_scheme(server, client):
    with client(**STRICT) as (registry, send), pytest.raises(httpx.UnsupportedProtocol):
        send("GET", server.url.replace("http", "ftp"))
    assert_neutral(registry)


@pytest.mark.parametrize("client", [sync_httpx, sync_guard])
def test_a_used_body(server, client):
    with client(**STRICT) as (registry, send):
        request = send("PUT", f"{server.url}/echo", (chunk for chunk in [b"order 7"])).request
        with pytest.raises(httpx.StreamConsumed):
            send.client.send(request)
    assert_neutral(registry, successes=1)


@pytest.mark.parametrize(
    ("method", "more", "error"),
    [
        ("GET", {"headers": {"Note": "€"}}, UnicodeEncodeError),
        ("GET", {"headers": {"€": "note"}}, UnicodeEncodeError),
        ("G T", {}, ValueError),
        ("GET", {"timeout": "soon"}, ValueError),
        ("GET", {"cert": "no-such-file.pem"}, OSError),
        ("GET", {"proxies": {"http": "http://"}}, requests.exceptions.InvalidProxyURL),
    ],
)
def test_what_requests_refuses_to_send(server, method, more, error):
    with sync_requests(**STRICT) as (registry, send), pytest.raises(error):
        send(method, f"{server.url}/echo", **more)
    assert_neutral(registry)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.filterwarnings("ignore:unclosed <socket:ResourceWarning")
def test_a_timeout_that_is_text(server, client):
    with client(timeout="1min", **STRICT) as (registry, send):
        with pytest.raises((TypeError, ValueError), match=r"must be (a number of seconds|an int, float)"):
            send("GET", f"{server.url}/echo", timeout="5" if client is sync_requests else ("5", "5"))
        gc.collect()  # The standard library leaves open the socket that refused the timeout.
    assert_neutral(registry)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("limit", ["off", "1min"])
@pytest.mark.parametrize("timeout", [0, (60, 0)])
def test_a_timeout_of_zero(server, client, limit, timeout):
    with client(timeout=limit, **STRICT) as (registry, send), pytest.raises((httpx.TransportError, ValueError)):
        send("GET", f"{server.url}/hang", timeout=timeout)
    assert_neutral(registry)


@pytest.mark.parametrize(
    ("more", "failures"), [({"verify": __file__}, 0), ({"cert": __file__}, 0), ({}, 1)], ids=["CA", "own", "handshake"]
)
def test_a_certificate_file_that_is_not_pem_is_neutral_and_a_failed_handshake_is_not(server, more, failures):
    url = server.url.replace("http", "https")
    with session_with(adapter := BreakerAdapter()) as session, pytest.raises(requests.exceptions.SSLError):
        session.mount("https://", adapter)
        session.get(url, **more)
    assert_counts(adapter.registry.get(url), failures=failures, ignored=1 - failures)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_body_that_is_not_bytes(server, client):
    with client(**STRICT) as (registry, send), pytest.raises(TypeError):
        send("PUT", f"{server.url}/echo", iter([7]))
    assert_neutral(registry)


@pytest.mark.parametrize("client", CLIENTS)
def test_an_upload_whose_source_fails(server, client):
    def chunks():
        yield b"order "
        raise ConnectionResetError("the gateway's own client has gone")

    with client(**STRICT) as (registry, send), pytest.raises(OSError, match="own client"):
        send("PUT", f"{server.url}/echo", chunks())
    assert_neutral(registry)


@pytest.mark.parametrize("client", [sync_guard, sync_requests])
def test_a_file_is_uploaded_and_one_that_cannot_be_read_is_neutral(server, client):
    class Unreadable(io.BytesIO):
        read = raising(OSError("the disk has failed"))

    with client(**STRICT) as (registry, send):
        assert send("PUT", f"{server.url}/echo", io.BytesIO(b"order 7")).text == "order 7"
        with pytest.raises(OSError, match="disk"):
            send("PUT", f"{server.url}/echo", Unreadable(b"order 7"))
    assert_neutral(registry, successes=1)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_reset_after_an_upload_is_still_a_failure(server, client):
    with client(**STRICT) as (registry, send), pytest.raises((httpx.TransportError, requests.ConnectionError)):
        send("PUT", f"{server.url}/reset", iter([b"order 7"]))
    assert_counts(registry.get(server.url), state="open")


def test_an_async_upload_whose_source_stalls(server, clock):
    async def chunks():
        yield b"order "
        clock.advance("1min")
        await hang()

    with async_guard(timeout="1min", clock=clock, **STRICT) as (registry, send), pytest.raises(CallTimeoutError):
        send("PUT", f"{server.url}/echo", chunks())
    assert_neutral(registry)


@pytest.mark.parametrize("client", [sync_guard, sync_requests])
def test_a_sync_upload_whose_source_uses_up_the_time(server, clock, client):
    def chunks():
        yield b"order "
        clock.advance("1min")
        yield b"7"

    with client(timeout="1min", clock=clock, **STRICT) as (registry, send):
        for _ in range(5):
            with pytest.raises(CallTimeoutError):
                send("PUT", f"{server.url}/hang", chunks(), timeout=(60, 0.01))
    assert_neutral(registry, ignored=5)


def test_a_response_that_a_slow_upload_makes_late_is_delivered_and_neutral(server, clock):
    def chunks():
        for chunk in b"order ", b"7":
            clock.advance("40s")
            yield chunk

    with sync_httpx(timeout="1min", clock=clock, **STRICT) as (registry, send):
        assert send("PUT", f"{server.url}/echo", chunks()).text == "order 7"
    assert_neutral(registry)


@pytest.mark.parametrize("client", READERS)
@pytest.mark.parametrize(("took", "timeouts"), [("9min", 1), ("10min", 0)])
def test_a_timeout_that_an_uploads_source_explains_is_neutral(origin, clock, client, took, timeouts):
    def chunks():
        clock.advance(took)
        yield b"order 7"

    with client(timeout="20min", clock=clock) as (registry, send), pytest.raises(CallTimeoutError):
        send("PUT", f"{origin.url}/trickle", chunks(), timeout=None)
    assert_counts(registry.get(origin.url), timeouts=timeouts, ignored=1 - timeouts)


def test_a_malformed_header_of_the_response_is_a_failure(origin):
    with sync_requests() as (registry, send), pytest.raises(requests.exceptions.InvalidHeader):
        send("GET", f"{origin.url}/two-lengths")
    assert_counts(registry.get(origin.url), failures=1)


def test_a_value_error_of_another_transport_or_adapter_is_a_failure(server):
    class Adapter(requests.adapters.HTTPAdapter):
        def send(self, *_, **__):
            raise ValueError("garbled")

    transport = BreakerTransport(httpx.MockTransport(raising(ValueError("garbled"))))
    adapter = BreakerAdapter(Adapter())
    with httpx.Client(transport=transport) as client, session_with(adapter) as session:
        for sender, registry in (client, transport.registry), (session, adapter.registry):
            with pytest.raises(ValueError, match="garbled"):
                sender.get(server.url)
            assert_counts(registry.get(server.url), failures=1)


@pytest.mark.parametrize("client", HTTPX_CLIENTS)
def test_a_pool_timeout_is_neutral_and_is_retried(server, client):
    with client(**STRICT) as (registry, send):
        holder = send.open(f"{server.url}/stall")
        with pytest.raises(httpx.PoolTimeout):
            send("GET", f"{server.url}/status/200", timeout=httpx.Timeout(None, pool=0.01))
        send.close(holder)
    assert_neutral(registry, ignored=2, retries=1)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_breakers_timeout_in_the_wait_for_a_pool_is_neutral(server, client):
    with client(**STRICT) as (registry, send):
        holder = send.open(f"{server.url}/stall")
        registry.get(server.url).configure(timeout="20ms")
        with pytest.raises(CallTimeoutError):
            send("GET", f"{server.url}/status/200", timeout=None)
        registry.get(server.url).configure(timeout="off")
        send.close(holder)
        assert send("GET", f"{server.url}/status/200").status_code == 200
    assert_neutral(registry, ignored=2, retries=1, timeouts=0)


def test_of_those_that_time_out_together_only_the_one_with_a_connection_counts(server, clock):
    async def crowd(client):
        tasks = [await spawn(client.get(f"{server.url}/hang", timeout=None)) for _ in range(10)]
        clock.advance("1min")
        return await asyncio.gather(*tasks, return_exceptions=True)

    with async_guard(timeout="1min", clock=clock) as (registry, send):
        assert all(isinstance(error, CallTimeoutError) for error in send.run(crowd(send.client)))
    assert_counts(registry.get(server.url), timeouts=1, ignored=9)


@pytest.mark.parametrize("turns", range(5))
def test_a_crowd_that_times_out_as_a_connection_comes_free_is_neutral(server, clock, turns):
    async def crowd(holder):
        tasks = [await spawn(send.client.get(f"{server.url}/hang", timeout=None)) for _ in range(10)]
        clock.advance("59s")
        await holder.aread()
        for _ in range(turns):
            await asyncio.sleep(0)
        clock.advance("1s")
        return await asyncio.gather(*tasks, return_exceptions=True)

    with async_guard(timeout="1min", clock=clock) as (registry, send):
        errors = send.run(crowd(send.open(f"{server.url}/status/200")))
    assert all(isinstance(error, CallTimeoutError) for error in errors)
    assert_neutral(registry, ignored=10)


def waits_for_a_pool():
    frames = (frame for top in sys._current_frames().values() for frame, _ in traceback.walk_stack(top))
    return any(frame.f_code.co_name in ("wait_for_connection", "_get_conn") for frame in frames)


@pytest.mark.parametrize("client", READERS)
@pytest.mark.parametrize(("waited", "timeouts"), [("9min", 1), ("10min", 0)])
def test_a_timeout_that_the_wait_for_a_connection_explains_is_neutral(origin, clock, client, waited, timeouts):
    async def follow(holder):
        request = await spawn(send.client.get(f"{origin.url}/trickle", timeout=None))
        clock.advance(waited)
        await holder.aclose()
        await request

    def follow_on_a_thread(holder):
        with ThreadPoolExecutor() as threads:
            request = threads.submit(send, "GET", f"{origin.url}/trickle", timeout=None)
            until(waits_for_a_pool)
            clock.advance(waited)
            holder.close()
            request.result()

    with client(timeout="20min", clock=clock) as (registry, send), pytest.raises(CallTimeoutError):
        holder = send.open(origin.url)
        send.run(follow(holder)) if client is async_guard else follow_on_a_thread(holder)
    assert_counts(registry.get(origin.url), successes=1, timeouts=timeouts, ignored=1 - timeouts)


def test_the_wait_for_a_connection_does_not_shorten_a_streams_reads(origin, clock):
    def trace(event, info):
        if event == "http11.receive_response_body.started":
            timeouts.append(info["request"].extensions["timeout"]["read"])

    timeouts = []
    with sync_guard(timeout="1min", clock=clock) as (_, send), ThreadPoolExecutor() as threads:
        holder = send.open(origin.url)
        request = threads.submit(send.open, origin.url, timeout=None, extensions={"trace": trace})
        until(waits_for_a_pool)
        clock.advance("50s")
        holder.close()
        assert request.result().read() == b"whole"
    assert timeouts == [60]


@pytest.mark.parametrize("client", [sync_guard, async_guard])
def test_the_callers_own_trace_still_hears_everything(origin, client):
    async def trace_async(event, _):
        events.append(event)

    events = []
    trace = trace_async if client is async_guard else lambda event, _: events.append(event)
    with client(timeout="1min") as (_, send):
        assert send("GET", origin.url, extensions={"trace": trace}).request.extensions["trace"] is trace
    assert (events[0], events[-1]) == ("connection.connect_tcp.started", "http11.response_closed.complete")


def test_urllib3s_own_pool_timeout_is_neutral(server):
    class Impatient(urllib3.HTTPConnectionPool):
        def urlopen(self, *args, **kwargs):
            return super().urlopen(*args, pool_timeout=0.01, **kwargs)

    inner = requests.adapters.HTTPAdapter(pool_maxsize=1, pool_block=True)
    inner.poolmanager.pool_classes_by_scheme = {"http": Impatient}
    adapter = BreakerAdapter(inner, **STRICT)
    with session_with(adapter) as session:
        holder = session.get(f"{server.url}/stall", stream=True)
        with holder, pytest.raises(urllib3.exceptions.EmptyPoolError):
            session.get(f"{server.url}/status/200")
    assert_neutral(adapter.registry, ignored=2, retries=1)
