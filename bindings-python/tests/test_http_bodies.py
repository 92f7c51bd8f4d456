"""Responses whose headers are fine and whose bodies are not."""

import asyncio
import gc
import io
import weakref

import pytest
import requests
import urllib3

from http_clients import CLIENTS, HTTPX_CLIENTS, NETWORK_ERRORS, READERS, async_guard, async_httpx, httpx, sync_requests
from libbreaker import CallTimeoutError, CircuitOpenError
from support import assert_counts, record, spawn, until

every_client = pytest.mark.parametrize("client", CLIENTS)
every_reader = pytest.mark.parametrize("client", READERS)


@every_reader
def test_a_cut_body_is_retried(origin, client):
    with client(retries=1, retry_delay=0) as (registry, send):
        assert send("GET", f"{origin.url}/cut-once").text == "whole"
    assert_counts(registry.get(origin.url), failures=1, retries=1, successes=1)


@every_reader
def test_a_post_with_a_cut_body_is_not_retried(server, client):
    with client(retries=1, retry_delay=0) as (registry, send), pytest.raises(NETWORK_ERRORS):
        send("POST", f"{server.url}/cut", "order 7")
    assert_counts(registry.get(server.url), failures=1, retries=0, successes=0)


@every_reader
def test_a_cut_body_gets_the_fallback(server, client):
    def fallback(error):
        raise LookupError from error

    with client(fallback=fallback) as (_, send), pytest.raises(LookupError) as raised:
        send("GET", f"{server.url}/cut")
    assert isinstance(raised.value.__cause__, NETWORK_ERRORS)


@every_reader
def test_a_stalled_body_times_out_and_is_retried(server, client):
    with client(timeout="300ms", retries=1, retry_delay=0) as (registry, send):
        with pytest.raises(CallTimeoutError):
            send("GET", f"{server.url}/stall", timeout=None)
        until(lambda: server.stats()["hangs_closed"] == 2)
    assert_counts(registry.get(server.url), retries=1, successes=0)


@every_reader
@pytest.mark.parametrize("path", ["/trickle", "/trickle-and-close"])
def test_a_trickling_body_times_out(origin, clock, client, path):
    with client(timeout="20min", clock=clock) as (registry, send), pytest.raises(CallTimeoutError) as raised:
        send("GET", origin.url + path, timeout=None)
    assert raised.value.request.url == origin.url + path
    assert_counts(registry.get(origin.url), timeouts=1, successes=0, in_flight=0)


@every_reader
def test_a_body_that_cannot_be_decoded_is_a_failure(origin, client):
    with client() as (registry, send), pytest.raises((httpx.DecodingError, requests.exceptions.ContentDecodingError)):
        send("GET", f"{origin.url}/bad-gzip")
    assert_counts(registry.get(origin.url), failures=1, successes=0)


@every_client
def test_a_stream_that_cannot_be_decoded_is_a_failure(origin, client):
    with client() as (registry, send):
        assert send.read(send.open(f"{origin.url}/gzip")) == b"whole"
        with pytest.raises((httpx.DecodingError, requests.exceptions.ContentDecodingError)):
            send.read(send.open(f"{origin.url}/bad-gzip"))
    assert_counts(registry.get(origin.url), failures=1)


@pytest.mark.parametrize("client", HTTPX_CLIENTS)
def test_a_wrong_encoding_can_be_corrected_before_the_read(origin, client):
    with client() as (registry, send):
        response = send.open(f"{origin.url}/bad-gzip")
        del response.headers["content-encoding"]
        assert send.read(response) == b"whole"
    assert_counts(registry.get(origin.url), failures=0)


@every_client
def test_retry_after_holds_and_one_failure_counts_when_a_failed_responses_body_is_cut(origin, clock, client):
    with client(consecutive_failures=1, retries=1, clock=clock) as (registry, send), pytest.raises(NETWORK_ERRORS):
        send("GET", f"{origin.url}/cut-429")
    assert_counts(registry.get(origin.url), failures=1, retries=0, retry_after=120)


@every_reader
def test_a_response_that_was_read_in_the_attempt_is_as_the_client_makes_it(origin, client):
    with client(timeout="1min", fail_if=lambda response: response.text != "whole") as (registry, send):
        response = send("GET", f"{origin.url}/gzip")
        assert (response.text, send.client.cookies["flavour"]) == ("whole", "plain")
        assert response.elapsed.total_seconds() > 0
    assert_counts(registry.get(origin.url), successes=1)


def test_requests_still_follows_a_redirect_whose_body_is_cut(origin):
    with sync_requests(timeout="1min") as (registry, send):
        assert send("GET", f"{origin.url}/cut-redirect").text == "whole"
    assert_counts(registry.get(origin.url), successes=2, failures=0)


@every_client
@pytest.mark.parametrize(("path", "timeouts"), [("/cut", 0), ("/stall", 3)])
def test_streams_that_break_open_the_circuit(server, client, path, timeouts):
    rejected = 0
    with client(consecutive_failures=3, retries=2) as (registry, send):
        for _ in range(10):
            try:
                response = send.open(server.url + path, timeout=0.3 if timeouts else None)
            except CircuitOpenError:
                rejected += 1
                continue
            assert response.status_code == 200
            with pytest.raises((*NETWORK_ERRORS, httpx.ReadTimeout)):
                send.read(response)
    assert (rejected, server.stats()["requests"]) == (7, 3)
    assert_counts(registry.get(server.url), state="open", failures=3, timeouts=timeouts, retries=0)


@every_client
def test_a_stream_that_is_unread_or_closed_holds_nothing_and_is_no_failure(server, client):
    with client(max_concurrent=1) as (registry, send):
        response = send.open(f"{server.url}/stall")
        assert_counts(registry.get(server.url), in_flight=0, successes=1)
        send.close(response)
        with pytest.raises((httpx.StreamClosed, urllib3.exceptions.ProtocolError)):
            send.read(response) or response.raw.read(1)
        assert send.read(send.open(f"{server.url}/status/200")) == b"status 200"
    assert_counts(registry.get(server.url), successes=2, failures=0)


@every_client
def test_ignore_and_listeners_get_the_error_that_a_streams_reader_does(server, client):
    for ignore, failures in ([KeyError], 1), (list(NETWORK_ERRORS), 0):
        with client(ignore=ignore) as (registry, send):
            events = record(registry, ["failure"])
            with pytest.raises(NETWORK_ERRORS) as raised:
                send.read(send.open(f"{server.url}/cut"))
        assert [type(event.error) for event in events] == [raised.type] * failures


@pytest.mark.parametrize("client", [async_httpx, async_guard])
@pytest.mark.parametrize(("waited", "failures"), [("999ms", 0), ("1s", 1)])
def test_a_cancelled_read_counts_only_if_the_body_had_stalled(server, clock, client, waited, failures):
    async def give_up(response):
        chunks = response.aiter_raw()
        clock.advance("1h")
        assert await anext(chunks) == b"half"
        clock.advance("1h")
        reading = await spawn(response_end(chunks))
        clock.advance(waited)
        reading.cancel()
        with pytest.raises(asyncio.CancelledError):
            await reading

    async def response_end(chunks):
        await anext(chunks)

    with client(clock=clock) as (registry, send):
        send.run(give_up(send.open(f"{server.url}/stall", timeout=None)))
    assert_counts(registry.get(server.url), failures=failures)


def test_closing_a_response_under_its_reader_is_no_failure(server):
    async def close_while_reading(response):
        reading = await spawn(response.aread())
        await response.aclose()
        with pytest.raises(httpx.ReadError):
            await reading

    with async_guard() as (registry, send):
        send.run(close_while_reading(send.open(f"{server.url}/stall")))
    assert_counts(registry.get(server.url), failures=0)


READS = {
    "iter_lines": lambda response: b"".join(response.iter_lines()),
    "read": lambda response: response.raw.read(),
    "read1": lambda response: b"".join(iter(lambda: response.raw.read1(100), b"")),
    "readinto": lambda response: io.BufferedReader(response.raw).read(100),
    "stream": lambda response: b"".join(response.raw.stream(2)),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
@pytest.mark.parametrize(("whole", "cut"), [("/", "/cut-once"), ("/chunks", "/cut-chunks")])
def test_every_way_to_read_a_requests_stream_is_watched(origin, read, whole, cut):
    with sync_requests() as (registry, send):
        with send.open(origin.url + whole) as response:
            response.raw.auto_close = False
            assert isinstance(response.raw, urllib3.HTTPResponse)
            assert read(response) == b"whole"
        with send.open(origin.url + cut) as response, pytest.raises((*NETWORK_ERRORS, urllib3.exceptions.HTTPError)):
            response.raw.auto_close = False
            read(response)
    assert_counts(registry.get(origin.url), failures=1)


def test_shutting_down_or_misusing_a_requests_stream_is_no_failure(server):
    with sync_requests() as (registry, send), send.open(f"{server.url}/stall") as response:
        with pytest.raises(urllib3.exceptions.ResponseNotChunked):
            next(response.raw.read_chunked())
        response.raw.shutdown()
        with pytest.raises(NETWORK_ERRORS):
            send.read(response)
    assert_counts(registry.get(server.url), failures=0)


def test_a_dropped_requests_stream_is_freed_without_the_garbage_collector(server):
    with sync_requests() as (_, send):
        gc.disable()
        try:
            raw = weakref.ref(send.open(f"{server.url}/stall").raw)
            assert raw() is None
        finally:
            gc.enable()
