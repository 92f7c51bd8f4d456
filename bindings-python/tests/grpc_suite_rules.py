"""What holds for every form of a gRPC client. test_grpc.py runs this file."""

import json
import pickle
import threading

import grpc
import pytest

import libbreaker.grpc
from grpc_rig import KINDS, aio, blocking, futures, serving, sync_stub
from libbreaker import CallTimeoutError, CircuitOpenError, ConfigError, InjectedError, Registry, RejectedError
from support import PATIENCE, ROOT, assert_counts, until

Code = grpc.StatusCode
ERRORS = {"open": (CircuitOpenError, Code.UNAVAILABLE), "timeout": (CallTimeoutError, Code.DEADLINE_EXCEEDED)}
every_kind = pytest.mark.parametrize("method", KINDS)


@pytest.fixture
def service():
    with serving() as service:
        yield service


@pytest.fixture(params=[blocking, futures, aio])
def client(request):
    return request.param


def ending_of(responses):
    received = []
    try:
        received.extend(responses)
    except grpc.RpcError as error:
        return received, error
    return received, None


@pytest.mark.parametrize("case", json.loads((ROOT / "tests/grpc-cases.json").read_bytes()), ids=lambda c: c["name"])
def test_case(service, client, case):
    with client(service, **case["options"]) as (stub, send):
        for step in case["calls"]:
            timeout = step["deadline"] / 1000 if "deadline" in step else None
            received, error = ending_of(send(step.get("method", "Get"), step["send"], timeout=timeout))
            if "error" in step:
                kind, code = ERRORS[step["error"]]
                assert isinstance(error, kind) and error.code() is code
            else:
                assert (error.code().value[0] if error else 0) == step["code"]
                assert not isinstance(error, libbreaker.BreakerError)
            assert len(received) == step.get("messages", 0 if error else 1)
        until(lambda: len(service.hangs_closed) == case.get("hangs_closed", 0))
    assert stub.breaker.name == "test.Cases"
    assert_counts(stub.breaker, **case["snapshot"])
    if "seen" in case:
        assert len(service.seen) == case["seen"]
    if "server_had" in case:
        assert case["server_had"][0] <= service.had * 1000 <= case["server_had"][1]
    if "open_for" in case:
        assert case["open_for"][0] <= stub.breaker.snapshot().retry_after * 1000 <= case["open_for"][1]


def test_the_rules():
    rules = libbreaker.grpc
    assert [rules.outcome(code) for code in (Code.NOT_FOUND, 14, Code.CANCELLED)] == ["success", "failure", "ignored"]
    assert (rules.may_retry(Code.UNAVAILABLE), rules.may_retry(Code.INTERNAL)) == (True, False)
    assert not rules.may_retry(14, pushback="-1") and not rules.may_retry(14, can_resend=False)
    assert [rules.retry_after(value) for value in ("1500", "-1", None)] == [1.5, None, None]
    assert rules.breaker_name("/shop.Prices/Get") == "shop.Prices"


@every_kind
def test_a_fallback_answers_a_failure_and_a_rejection_but_not_the_servers_own_answer(service, client, method):
    def fallback(error):
        errors.append(error)
        return ["spare"]

    errors, expected = [], ["spare"] if method in ("Watch", "Chat") else [["spare"]]
    with client(service, fallback=fallback, consecutive_failures=1) as (_, send):
        assert ending_of(send(method, {"code": 5}))[1].code() is Code.NOT_FOUND
        assert [list(send(method, {"code": 13})) for _ in range(2)] == [expected] * 2
    assert errors[0].code() is Code.INTERNAL and isinstance(errors[1], CircuitOpenError)


def test_a_streams_fallback_is_its_responses_or_none(service, client):
    with client(service, fallback=None) as (_, send):
        assert list(send("Watch", {"code": 13})) == []
    with client(service, fallback=7) as (_, send), pytest.raises(TypeError, match="must give its responses"):
        list(send("Watch", {"code": 13}))


def test_a_stream_is_retried_until_its_first_response_and_may_be_empty(service, client):
    with client(service, retries=2, retry_delay=0, fail_if=lambda response: response["bad"]) as (stub, send):
        assert list(send("Watch", {"code": 14, "times": 2})) == []
        assert ending_of(send("Get", {"code": 5}))[1].details() == "as asked"
        assert list(send("Get", {"bad": True})) == [{"bad": True}]
    assert_counts(stub.breaker, failures=3, retries=2, successes=2, in_flight=0)


@pytest.mark.parametrize("method", ["Watch", "Chat"])
def test_a_long_stream_has_no_deadline_and_its_first_response_ends_a_probe(service, client, clock, method):
    with client(service, clock=clock, timeout="1min", max_concurrent=1, probes=1, close_after=1) as (stub, send):
        list(send("Get", {}))
        stub.breaker.trip("1s")
        clock.advance("1s")
        responses = send(method, {"messages": 3, "hang": True})
        assert next(responses) == 0
        assert_counts(stub.breaker, state="closed", in_flight=0)
        clock.advance("1h")
        assert (next(responses), next(responses), service.hangs_closed) == (1, 2, [])
        assert service.had is None or service.had > 1e6


@pytest.mark.parametrize("method", ["Watch", "Chat"])
def test_a_stream_with_no_first_response_times_out_and_is_cancelled(service, client, clock, method):
    def advance():
        until(lambda: service.seen)
        clock.advance("1min")

    threading.Thread(target=advance).start()
    with client(service, clock=clock, timeout="1min", retries=1) as (stub, send):
        _, error = ending_of(send(method, {"hang": True}))
        until(lambda: service.hangs_closed)
    assert isinstance(error, CallTimeoutError) and error.code() is Code.DEADLINE_EXCEEDED
    assert_counts(stub.breaker, timeouts=1, retries=0, in_flight=0)


def test_the_callers_deadline_covers_the_wait_for_a_retry(service, client):
    with client(service, retries=1, retry_delay_max="1h") as (stub, send):
        _, error = ending_of(send("Get", {"code": 14, "pushback": "600000"}, timeout=0.25))
    assert error.code() is Code.DEADLINE_EXCEEDED
    assert_counts(stub.breaker, failures=1, in_flight=0)


def test_the_callers_own_mistakes_count_against_nobody(service, client):
    def broken():
        yield {}
        raise LookupError("the caller's own")

    with client(service, consecutive_failures=1, retries=1, fallback="spare") as (stub, send):
        with pytest.raises((grpc.RpcError, LookupError)):
            list(send("Upload", broken()))
        with pytest.raises((TypeError, ValueError)):
            list(send("Get", {}, metadata=[("number", 7)]))
        assert ending_of(send("Get", {}, timeout=0))[1].code() is Code.DEADLINE_EXCEEDED
        getattr(stub, "close", stub.channel.close)()
        with pytest.raises((ValueError, grpc.aio.UsageError), match="closed"):
            list(send("Get", {}))
    assert_counts(stub.breaker, state="closed", ignored=4, retries=0)


@pytest.mark.parametrize("client", [blocking, futures])
def test_a_request_that_cannot_be_serialized_or_that_comes_too_late_counts_against_nobody(service, client):
    def slow():
        over.wait(PATIENCE)
        yield {}

    over = threading.Event()
    with client(service) as (stub, send):
        assert ending_of(send("Get", {"set": {7}}))[1].code() is Code.INTERNAL
        list(send("Get", {}))
        stub.breaker.configure(timeout="50ms")
        assert isinstance(ending_of(send("Upload", slow()))[1], CallTimeoutError)
        over.set()
    assert_counts(stub.breaker, failures=0, ignored=2)


def test_the_librarys_errors_have_a_status_and_keep_their_own_fields(service, client, clock):
    with client(service, clock=clock, inject_failure_rate=1, consecutive_failures=2, retries=1, retry_delay=0) as (
        stub,
        send,
    ):
        errors = [ending_of(send("Get", {}))[1] for _ in range(2)]
        stub.breaker.reset()
        stub.breaker.configure(max_concurrent=1)
        with stub.breaker.start():
            errors.append(ending_of(send("Get", {}))[1])
    for error, kind in zip(errors, (InjectedError, CircuitOpenError, RejectedError), strict=True):
        for each in error, pickle.loads(pickle.dumps(error)):
            assert isinstance(each, kind) and isinstance(each, grpc.aio.AioRpcError) and isinstance(each, grpc.Call)
            assert (each.code(), each.breaker_info.breaker) == (Code.UNAVAILABLE, "test.Cases")
            assert "test.Cases" in each.details() and "test.Cases" in repr(each)
    assert (errors[0].breaker_info.attempts, errors[1].reason, service.seen) == (2, "open", [])
    assert errors[1].retry_after > 0 and errors[2].reason != "open"


def test_a_key_names_the_breaker_metadata_is_passed_on_and_a_registrys_hedging_is_left_out(service, client):
    registry = Registry({"defaults": {"hedge_after": "1ms", "timeout": "100ms"}})
    with client(service, registry=registry, key=lambda method: method) as (stub, send):
        assert isinstance(ending_of(send("Get", {"hang": True}))[1], CallTimeoutError)
        registry.configure({})
        list(send("Get", {}, metadata=[("note", "fragile")]))
    assert (stub.breaker.name, service.metadata["note"]) == ("/test.Cases/Get", "fragile")
    assert_counts(stub.breaker, hedges=0)


def test_what_guard_refuses(service):
    with pytest.raises(TypeError, match="but got a str"):
        libbreaker.grpc.guard(service.address)
    for options in {"hedge_after": "1s"}, {"open_for": "soon"}, {"key": "name"}, {"name": "a"}, {"registry": "a"}:
        with pytest.raises(ConfigError, match=next(iter(options))), sync_stub(service, **options):
            pass
    with sync_stub(service, hedge_after="off") as stub, pytest.raises(ConfigError, match="already has a breaker"):
        libbreaker.grpc.guard(stub.channel)
