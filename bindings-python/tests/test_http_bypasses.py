"""The ways in which a client could send a request round its breaker."""

import contextlib
import copy
import os
import pickle
from unittest import mock

import pytest
import requests

from http_clients import (
    BreakerTransport,
    Sender,
    async_guard,
    guard,
    httpx,
    sending_async,
    session_with,
    sync_guard,
    sync_requests,
)
from libbreaker import CircuitOpenError, ConfigError, ManualClock, Registry, default_registry
from libbreaker.requests import BreakerAdapter
from support import assert_counts, run_script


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


@pytest.mark.parametrize("source", ["options", "config", "configure", "file", "reload"])
def test_a_pickled_session_arrives_protected_and_its_copies_share_their_breakers(server, tmp_path, source):
    config, path = {"defaults": {"consecutive_failures": 2}}, tmp_path / "breakers.toml"
    path.write_text("defaults.consecutive_failures = 2")
    registry = Registry.load(path) if source in ("file", "reload") else Registry(config if source == "config" else None)
    if source in ("configure", "reload"):
        registry.configure(config if source == "configure" else {})
    if source == "reload":
        registry.reload()
    config["defaults"].clear()
    adapter = BreakerAdapter(consecutive_failures=2) if source == "options" else BreakerAdapter(registry=registry)
    with session_with(adapter) as session:
        session.get(f"{server.url}/status/503")
        pickled = pickle.dumps(session)
    script = f"""
        import pickle
        from libbreaker import CircuitOpenError

        for _ in range(3):
            with pickle.loads({pickled!r}) as session:
                try:
                    print(session.get("{server.url}/status/503").status_code)
                except CircuitOpenError:
                    print(session.get_adapter("{server.url}").registry.get("{server.url}").state)
    """
    assert run_script(script).split() == ["503", "503", "open"]


def test_a_copy_keeps_the_inner_adapter_and_the_registries_apart(server):
    with sync_requests(timeout="1min") as (_, send):
        send("GET", f"{server.url}/status/200")
        with copy.deepcopy(send.client) as session:
            adapter = session.get_adapter(server.url)
            assert adapter._adapter.poolmanager.connection_pool_kw == {"maxsize": 1, "block": True}
    assert copy.deepcopy(adapter).registry is adapter.registry
    assert copy.deepcopy(BreakerAdapter()).registry is not adapter.registry
    assert copy.deepcopy(BreakerAdapter(registry=default_registry)).registry is default_registry
    adapter.registry.configure({"defaults": {"mode": "force_open"}})
    assert copy.deepcopy(adapter).registry.get("any").snapshot().mode == "force_open"


@pytest.mark.parametrize("options", [{"key": lambda request: "one"}, {"registry": Registry(clock=ManualClock())}])
def test_pickling_fails_rather_than_drop_an_option(options):
    with pytest.raises((pickle.PicklingError, TypeError), match=r"lambda|ManualClock"):
        pickle.dumps(BreakerAdapter(**options))
