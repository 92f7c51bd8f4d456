"""Every protected client behind one interface: a context manager that gives its registry and a `Sender`.

With HTTPX=httpx2, the tests that take httpx from here run on that library.
"""

import asyncio
import contextlib
import importlib
import json
import os
from collections.abc import Iterator

import pytest
import requests

from libbreaker import CallTimeoutError, CircuitOpenError, Registry
from libbreaker.requests import BreakerAdapter
from support import ROOT, assert_counts, until

httpx = importlib.import_module(os.environ.get("HTTPX", "httpx"))
ours = importlib.import_module(f"libbreaker.{httpx.__name__}")
AsyncBreakerTransport, BreakerTransport, guard = ours.AsyncBreakerTransport, ours.BreakerTransport, ours.guard

NETWORK_ERRORS = (
    httpx.NetworkError,
    httpx.RemoteProtocolError,
    requests.ConnectionError,
    requests.exceptions.ChunkedEncodingError,
)
# With one connection, a response that is not released blocks the next request.
ONE_CONNECTION = httpx.Limits(max_connections=1)


class Sender:
    """Call it for a whole response. `open` stops at the headers, and `read` and `close` go on from there."""

    def __init__(self, client):
        self.client = client

    def __call__(self, method, url, body=None, **more):
        return self.client.request(method, url, content=body, **more)

    def open(self, url, **more):
        return self.client.send(self.client.build_request("GET", url, **more), stream=True)

    def read(self, response):
        return response.read()

    def close(self, response):
        response.close()


class AsyncSender(Sender):
    def __init__(self, client, run):
        self.client, self.run = client, run

    def __call__(self, method, url, body=None, **more):
        async def chunks():
            for chunk in body:
                yield chunk

        return self.run(super().__call__(method, url, chunks() if isinstance(body, Iterator) else body, **more))

    def open(self, url, **more):
        return self.run(super().open(url, **more))

    def read(self, response):
        return self.run(response.aread())

    def close(self, response):
        self.run(response.aclose())


class RequestsSender(Sender):
    def __call__(self, method, url, body=None, **more):
        return self.client.request(method, url, data=body, **more)

    def open(self, url, **more):
        return self.client.get(url, stream=True, **more)

    def read(self, response):
        return response.content


@contextlib.contextmanager
def sending_async(client):
    with asyncio.Runner() as runner:
        try:
            yield AsyncSender(client, runner.run)
        finally:
            runner.run(client.aclose())


def with_registry(options):
    return {"registry": Registry(clock=options.pop("clock", None))} | options


@contextlib.contextmanager
def sync_httpx(**options):
    transport = BreakerTransport(httpx.HTTPTransport(limits=ONE_CONNECTION), **options)
    with httpx.Client(transport=transport) as client:
        yield transport.registry, Sender(client)


@contextlib.contextmanager
def async_httpx(**options):
    transport = AsyncBreakerTransport(httpx.AsyncHTTPTransport(limits=ONE_CONNECTION), **options)
    with sending_async(httpx.AsyncClient(transport=transport)) as send:
        yield transport.registry, send


@contextlib.contextmanager
def sync_guard(**options):
    options = with_registry(options)
    with guard(httpx.Client(limits=ONE_CONNECTION, trust_env=False), **options) as client:
        yield options["registry"], Sender(client)


@contextlib.contextmanager
def async_guard(**options):
    options = with_registry(options)
    with sending_async(guard(httpx.AsyncClient(limits=ONE_CONNECTION, trust_env=False), **options)) as send:
        yield options["registry"], send


@contextlib.contextmanager
def session_with(adapter):
    with requests.Session() as session:
        session.trust_env = False
        session.mount("http://", adapter)
        yield session


@contextlib.contextmanager
def sync_requests(**options):
    adapter = BreakerAdapter(requests.adapters.HTTPAdapter(pool_maxsize=1, pool_block=True), **options)
    with session_with(adapter) as session:
        yield adapter.registry, RequestsSender(session)


HTTPX_CLIENTS = [sync_httpx, async_httpx, sync_guard, async_guard]
CLIENTS = [*HTTPX_CLIENTS, sync_requests]
# These know when the client will read the whole body.
READERS = [sync_guard, async_guard, sync_requests]

every_case = pytest.mark.parametrize(
    "case", json.loads((ROOT / "tests/http-cases.json").read_bytes()), ids=lambda case: case["name"]
)


def replay(server, client, case, network_errors, timeout_error=CallTimeoutError):
    errors = {"open": CircuitOpenError, "timeout": timeout_error, "network": network_errors}
    with client(**case["options"]) as (registry, send):
        for step in case["requests"]:
            with pytest.raises(errors[step["error"]]) if "error" in step else contextlib.nullcontext():
                url, headers = server.url + step["path"], step.get("headers")
                response = send(step.get("method", "GET"), url, step.get("body"), headers=headers)
                assert (response.status_code, response.text) == (step["status"], step["text"])
        until(lambda: server.stats()["hangs_closed"] == case.get("hangs_closed", 0))
    assert list(registry.snapshot().breakers) == [server.url]
    assert_counts(registry.get(server.url), **case["snapshot"])
    if "seen" in case:
        assert server.stats()["requests"] == case["seen"]
    if "open_for" in case:
        assert case["open_for"][0] <= registry.get(server.url).snapshot().retry_after * 1000 <= case["open_for"][1]
