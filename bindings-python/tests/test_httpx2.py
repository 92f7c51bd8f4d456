"""httpx2, and the OpenAI SDK on it. `make soak-python` also runs all of httpx's tests on httpx2."""

import contextlib
import json

import httpx
import httpx2
import openai
import pytest

import libbreaker.httpx
import libbreaker.httpx2
from http_clients import Sender, every_case, replay, sending_async
from libbreaker import CallTimeoutError, CircuitOpenError, Registry
from libbreaker.httpx2 import AsyncBreakerTransport, BreakerTransport, guard
from support import assert_counts, run_script

ONE_CONNECTION = httpx2.Limits(max_connections=1)


@contextlib.contextmanager
def sync_guard(**options):
    registry = Registry()
    with guard(httpx2.Client(limits=ONE_CONNECTION, trust_env=False), registry=registry, **options) as client:
        yield registry, Sender(client)


@contextlib.contextmanager
def async_transport(**options):
    transport = AsyncBreakerTransport(httpx2.AsyncHTTPTransport(limits=ONE_CONNECTION), **options)
    with sending_async(httpx2.AsyncClient(transport=transport)) as send:
        yield transport.registry, send


both_clients = pytest.mark.parametrize("client", [sync_guard, async_transport])
both_ways = pytest.mark.parametrize(("library", "ours"), [(httpx2, libbreaker.httpx), (httpx, libbreaker.httpx2)])


@every_case
def test_case(server, case):
    replay(server, sync_guard, case, (httpx2.NetworkError, httpx2.RemoteProtocolError))


@both_clients
def test_a_stream_that_cannot_be_decoded_is_a_failure(origin, client):
    with client() as (registry, send):
        assert send.read(send.open(f"{origin.url}/gzip")) == b"whole"
        with pytest.raises(httpx2.DecodingError):
            send.read(send.open(f"{origin.url}/bad-gzip"))
    assert_counts(registry.get(origin.url), failures=1)


@both_clients
def test_a_timeout_in_the_wait_for_the_pool_is_neutral_and_is_httpx2s_kind_of_error_too(server, client):
    with client() as (registry, send):
        holder = send.open(f"{server.url}/stall")
        registry.get(server.url).configure(timeout="20ms")
        with pytest.raises(httpx2.TimeoutException) as raised:
            send("PUT", f"{server.url}/echo", iter([b"order 7"]), timeout=None)
        send.close(holder)
    assert isinstance(raised.value, CallTimeoutError)
    assert_counts(registry.get(server.url), failures=0, ignored=1)


@both_ways
async def test_mixing_the_libraries_says_what_to_import(origin, library, ours):
    advice = rf"import from libbreaker\.{library.__name__} instead"
    with library.Client(transport=ours.BreakerTransport()) as client, pytest.raises(TypeError, match=advice):
        client.get(origin.url)
    async with library.AsyncClient(transport=ours.AsyncBreakerTransport()) as client:
        with pytest.raises(TypeError, match=advice):
            await client.get(origin.url)
        with pytest.raises(TypeError, match=advice):
            ours.guard(client)
    with pytest.raises(TypeError, match=advice):
        ours.BreakerTransport(library.BaseTransport())
    assert origin.seen == []


def test_a_fallback_must_give_the_clients_own_kind_of_response(server):
    with sync_guard(fallback=lambda: httpx2.Response(203)) as (_, send):
        assert send("GET", f"{server.url}/status/503").status_code == 203
    with sync_guard(fallback=lambda: httpx.Response(203)) as (_, send):
        with pytest.raises(TypeError, match=r"must give an httpx2\.Response, but it gave httpx's"):
            send("GET", f"{server.url}/status/503")
        assert send("GET", f"{server.url}/status/200").status_code == 200


@pytest.mark.parametrize(("library", "missing"), [("httpx2", "httpx"), ("httpx", "httpx2")])
def test_each_works_without_the_other(origin, library, missing):
    script = f"""
        import sys
        sys.modules["{missing}"] = None
        import {library}, libbreaker.{library}
        with libbreaker.{library}.guard({library}.Client(trust_env=False)) as client:
            print(client.get("{origin.url}").text)
    """
    assert run_script(script) == "whole\n"


def test_the_openai_sdk_gets_its_own_errors_and_then_a_rejection(server):
    transport = BreakerTransport(consecutive_failures=2, retries=2)
    http_client = httpx2.Client(transport=transport)
    with openai.OpenAI(base_url=f"{server.url}/status/503", api_key="-", max_retries=0, http_client=http_client) as sdk:
        for _ in range(2):
            with pytest.raises(openai.InternalServerError):
                sdk.post("/completions", body={}, cast_to=object)
        with pytest.raises(CircuitOpenError):
            sdk.post("/completions", body={}, cast_to=object)
    assert server.stats()["requests"] == 2


async def test_the_async_openai_sdk_reads_an_answer_and_a_cut_stream_counts(server):
    registry, message = Registry(), {"model": "small", "messages": [{"role": "user", "content": "hello"}]}
    http_client = guard(openai.DefaultAsyncHttpxClient(trust_env=False), registry=registry, timeout="1min")
    async with openai.AsyncOpenAI(
        base_url=f"{server.url}/echo", api_key="-", max_retries=0, http_client=http_client
    ) as sdk:
        assert json.loads((await sdk.chat.completions.with_raw_response.create(**message)).text) == message
        stream = await sdk.with_options(base_url=f"{server.url}/cut").chat.completions.create(**message, stream=True)
        with pytest.raises((openai.APIConnectionError, httpx2.RemoteProtocolError)):
            await anext(stream)
    assert_counts(registry.get(server.url), successes=2, failures=1, in_flight=0)
