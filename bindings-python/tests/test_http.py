import pytest
import requests

from http_clients import (
    CLIENTS,
    NETWORK_ERRORS,
    AsyncBreakerTransport,
    BreakerTransport,
    every_case,
    guard,
    httpx,
    replay,
)
from libbreaker import CallTimeoutError, ConfigError, Registry
from libbreaker.http import breaker_name, is_failure, may_retry, retry_after
from libbreaker.requests import BreakerAdapter
from support import assert_counts


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@every_case
def test_case(server, client, case):
    replay(server, client, case, NETWORK_ERRORS)


def test_a_timeout_is_retried_and_is_the_clients_kind_of_error_too(server, client):
    with client(timeout="50ms", retries=1, retry_delay="1ms") as (registry, send):
        with pytest.raises((httpx.TimeoutException, requests.Timeout)) as raised:
            send("GET", f"{server.url}/hang")
        assert isinstance(raised.value, CallTimeoutError)
    assert_counts(registry.get(server.url), timeouts=2, retries=1)


def test_the_clients_own_shorter_timeout_stands(server, client):
    with client(timeout="1h") as (registry, send), pytest.raises((httpx.ReadTimeout, requests.ReadTimeout)):
        send("GET", f"{server.url}/hang", timeout=0.2)
    assert_counts(registry.get(server.url), failures=1, timeouts=0)


def test_a_streamed_body_is_not_sent_twice(server, client):
    with client(retries=2, retry_delay="1ms") as (_, send):
        assert send("PUT", f"{server.url}/echo?status=503", iter([b"order ", b"7"])).text == "order 7"
    assert server.stats()["requests"] == 1


@pytest.mark.parametrize("fallback", [None, lambda error: {"items": []}])
def test_a_fallback_that_gives_no_response_is_refused(server, client, fallback):
    with client(fallback=fallback) as (_, send):
        with pytest.raises(TypeError, match=r"the fallback must give an? \w+\.Response"):
            send("GET", f"{server.url}/status/503")
        assert send("GET", f"{server.url}/status/200").status_code == 200


def test_a_response_that_a_fallback_swallows_is_released(server, client):
    def fallback(error):
        raise LookupError(error.value.status_code)

    with client(fallback=fallback) as (_, send):
        for _ in range(2):
            with pytest.raises(LookupError, match="503"):
                send("GET", f"{server.url}/status/503")


def test_credentials_stay_out_of_names_and_a_key_replaces_the_origin(server, client):
    registry = Registry()
    with client(registry=registry) as (_, send):
        send("GET", server.url.replace("://", "://user:secret@") + "/status/200")
    with client(registry=registry, key=lambda request: request.method, consecutive_failures=1) as (_, send):
        send("PUT", f"{server.url}/status/503")
        assert send("GET", f"{server.url}/status/200").status_code == 200
    states = {name: snapshot.state for name, snapshot in registry.snapshot().breakers.items()}
    assert states == {server.url: "closed", "PUT": "open", "GET": "closed"}


def guard_a_client(**options):
    with httpx.Client(trust_env=False) as client:
        guard(client, **options)


@pytest.mark.parametrize("adapter", [BreakerTransport, AsyncBreakerTransport, BreakerAdapter, guard_a_client])
@pytest.mark.parametrize("options", [{"open_for": "soon"}, {"ignore": 7}, {"key": "name"}])
def test_bad_options_are_refused_at_once(adapter, options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        adapter(**options)


def test_the_public_rules():
    assert [is_failure(status) for status in (200, 404, 429, 503, -1)] == [False, False, True, True, False]
    assert (may_retry("get"), may_retry("POST"), may_retry("POST", has_idempotency_key=True)) == (True, False, True)
    assert not may_retry("PUT", can_resend_body=False)
    assert [retry_after(header) for header in ("120", "soon", "\udcff", None)] == [120, None, None, None]
    assert breaker_name("https://ann:secret@API.example.com:443/orders") == "https://api.example.com"
