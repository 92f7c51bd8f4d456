"""The ways in which a client could send a request round its breaker."""

import contextlib
import os
from unittest import mock

import httpx
import pytest
import requests

from http_clients import Sender, async_guard, sending_async, sync_guard, sync_requests
from libbreaker import CircuitOpenError, ConfigError, Registry
from libbreaker.httpx import BreakerTransport, guard
from support import assert_counts


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@contextlib.contextmanager
def sending_sync(client):
    with client:
        yield Sender(client)


both_kinds = pytest.mark.parametrize(
    ("kind", "transport", "sending"),
    [(httpx.Client, httpx.HTTPTransport, sending_sync), (httpx.AsyncClient, httpx.AsyncHTTPTransport, sending_async)],
)


@both_kinds
@pytest.mark.parametrize("way", ["proxy", "mounts", "empty mount", "HTTP_PROXY", "NO_PROXY"])
def test_guard_covers_every_route_and_changes_none(server, origin, monkeypatch, kind, transport, sending, way):
    if way.endswith("_PROXY"):
        monkeypatch.setenv("HTTP_PROXY", origin.url)
    if way == "NO_PROXY":
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    settings = {
        "proxy": lambda: {"proxy": origin.url},
        "mounts": lambda: {"mounts": {"http://": transport(proxy=origin.url)}},
        "empty mount": lambda: {"proxy": origin.url, "mounts": {"http://127.0.0.1": None}},
    }.get(way, dict)()
    client, registry, url = kind(**settings), Registry(), f"{server.url}/status/503"
    assert guard(client, registry=registry, consecutive_failures=2) is client
    with sending(client) as send:
        assert [send("GET", url).status_code for _ in range(2)] == [503, 503]
        with pytest.raises(CircuitOpenError):
            send("GET", url)
    assert origin.seen == ([] if way in ("empty mount", "NO_PROXY") else [url, url])
    assert (server.stats()["requests"], list(registry.snapshot().breakers)) == (2, [server.url])


@pytest.mark.parametrize("client", [sync_guard, async_guard])
def test_each_step_of_a_redirect_is_an_attempt(origin, client):
    with client(retries=1, retry_delay=0) as (registry, send):
        assert send("GET", f"{origin.url}/redirect", follow_redirects=True).text == "whole"
    assert_counts(registry.get(origin.url), successes=2, failures=1, retries=1)


def test_a_stream_that_a_hook_opens_is_left_unread(server):
    def hook(request):
        if request.url.path == "/status/200":
            with send.client.stream("GET", f"{server.url}/stall") as response:
                statuses.append(response.status_code)

    statuses = []
    with sync_guard() as (_, send):
        send.client.event_hooks["request"] = [hook]
        statuses.append(send("GET", f"{server.url}/status/200").status_code)
    assert statuses == [200, 200]


def test_a_guarded_client_still_enters_and_exits_its_transports():
    transports = [mock.MagicMock(httpx.BaseTransport) for _ in range(2)]
    with guard(httpx.Client(transport=transports[0], mounts={"https://": transports[1]})):
        pass
    assert [(each.__enter__.call_count, each.__exit__.call_count) for each in transports] == [(1, 1)] * 2


async def test_a_guarded_async_client_still_enters_and_exits_its_transport():
    transport = mock.MagicMock(httpx.AsyncBaseTransport)
    async with guard(httpx.AsyncClient(transport=transport)):
        pass
    assert (transport.__aenter__.await_count, transport.__aexit__.await_count) == (1, 1)


def test_a_later_patch_of_the_clients_class_still_applies(server):
    with sync_guard() as (_, send), mock.patch.object(httpx.Client, "send", return_value="patched"):
        assert send("GET", server.url) == "patched"


def test_guard_refuses_what_it_cannot_guard_or_would_guard_twice():
    with pytest.raises(TypeError, match="Session"):
        guard(requests.Session())
    for client in guard(httpx.Client()), httpx.Client(mounts={"https://": BreakerTransport()}):
        with client, pytest.raises(ConfigError, match="already has a breaker"):
            guard(client)


@pytest.mark.parametrize(
    ("client", "auth"),
    [(sync_requests, requests.auth.HTTPDigestAuth), (sync_guard, httpx.DigestAuth), (async_guard, httpx.DigestAuth)],
)
def test_the_second_request_of_digest_authentication_is_protected(origin, client, auth):
    with client(consecutive_failures=1) as (registry, send):
        response = send("GET", f"{origin.url}/digest", auth=auth("user", "secret"))
    assert [each.status_code for each in (*response.history, response)] == [401, 503]
    assert_counts(registry.get(origin.url), state="open", successes=1, failures=1)
