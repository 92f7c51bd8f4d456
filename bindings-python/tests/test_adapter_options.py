"""What all adapters make of their options, alone and when they share a breaker. A warning fails a test."""

import pickle

import cloudpickle
import httpx
import httpx2
import pytest
import requests

import libbreaker.httpx
import libbreaker.httpx2
from libbreaker import Breaker, CircuitOpenError, ConfigError, Registry
from libbreaker.aiohttp import BreakerMiddleware
from libbreaker.requests import BreakerAdapter


@pytest.fixture
def get(server):
    def get(adapter):
        with requests.Session() as session:
            session.mount("http://", adapter)
            return session.get(f"{server.url}/status/503").status_code

    return get


def answering(status):
    response = requests.Response()
    response.status_code, response._content, response._content_consumed = status, b"", True
    return response


def test_a_fallback_serves_no_other_adapter(server, get):
    registry = Registry()
    transport = libbreaker.httpx2.BreakerTransport(registry=registry, fallback=lambda: httpx2.Response(201))
    with httpx2.Client(transport=transport) as client:
        assert client.get(f"{server.url}/status/503").status_code == 201
    assert get(BreakerAdapter(registry=registry)) == 503
    assert get(BreakerAdapter(registry=registry, fallback=answering(202))) == 202
    registry.get(server.url).trip()
    with pytest.raises(CircuitOpenError):
        get(BreakerAdapter(registry=registry))
    assert registry.get(server.url).execute(int).status_code == 201
    registry.get(server.url).configure(fallback=answering(203))
    assert get(BreakerAdapter(registry=registry, fallback=answering(202))) == 203


def test_an_adapter_that_an_earlier_release_pickled_still_works(get):
    adapter = BreakerAdapter(fallback=answering(202))
    for added in "identity", "fallback", "compared":
        vars(adapter._router).pop(added, None)
    assert get(pickle.loads(pickle.dumps(adapter))) == 202


def test_the_users_own_breaker_keeps_its_fallback_and_its_options(server, get):
    registry = Registry()
    registry.get(server.url, fallback=answering(201))
    assert get(BreakerAdapter(registry=registry, timeout="1h")) == 201
    assert get(BreakerAdapter(registry=registry, timeout="2h", fallback=answering(202))) == 201


@pytest.mark.parametrize("other", [{"timeout": "2h"}, {"retries": 0}, {"ignore": KeyError}])
def test_options_that_are_dropped_give_one_warning(server, get, other):
    registry = Registry()
    first = BreakerAdapter(registry=registry, timeout="1h", ignore=LookupError)
    second = BreakerAdapter(registry=registry, **other)
    with pytest.warns(RuntimeWarning, match=f'breaker "{server.url}".* {next(iter(other))} will not') as heard:
        assert [get(adapter) for adapter in (first, second, second, first)] == [503] * 4
    assert len(heard) == 1


def test_equal_options_copies_and_a_configured_breaker_give_none(server, get, recwarn):
    registry = Registry()
    for options in {"timeout": "1h", "ignore": [KeyError]}, {"timeout": 3600, "ignore": [KeyError]}, {}:
        get(BreakerAdapter(registry=registry, **options))
    registry.get(server.url).configure(timeout="3h")
    get(BreakerAdapter(registry=registry, timeout="2h"))
    pickled = cloudpickle.dumps(BreakerAdapter(fail_if=lambda _: False))
    assert [get(pickle.loads(pickled)) for _ in range(2)] == [503, 503]
    assert [each for each in recwarn if each.category is RuntimeWarning] == []


@pytest.mark.parametrize(
    "adapter",
    [
        BreakerAdapter,
        BreakerMiddleware,
        libbreaker.httpx2.AsyncBreakerTransport,
        lambda **options: libbreaker.httpx.guard(httpx.Client(verify=False), **options),
    ],
)
def test_a_wrong_registry_and_a_name_are_explained(adapter):
    with pytest.raises(ConfigError, match=r"registry must be a Registry.*<Breaker 'x'"):
        adapter(registry=Breaker("x"))
    for registry in None, Registry():
        with pytest.raises(ConfigError, match=r"name: .* by `key`"):
            adapter(name="x", registry=registry)
