import asyncio
import functools
import itertools
import pickle
import traceback
from unittest import mock

import pytest

import libbreaker
from libbreaker import (
    Breaker,
    BreakerError,
    CallTimeoutError,
    CircuitOpenError,
    Executor,
    FailedResultError,
    RejectedError,
)
from support import Down, assert_counts, fail, ok, raising


def test_the_targets_own_error_arrives_with_the_calls_details(clock):
    breaker = Breaker("db", clock=clock, retries=1, retry_jitter="0%", timeout=2)
    error = Down()
    with pytest.raises(Down) as raised:
        breaker.execute(raising(error), command="read")
    assert raised.value is error
    assert traceback.extract_tb(error.__traceback__)[-1].name == "target"
    for info in error.breaker_info, pickle.loads(pickle.dumps(error)).breaker_info:
        assert (info.breaker, info.command, info.bulkhead, info.status) == ("db", "read", None, "failed")
        assert (info.attempts, info.elapsed, info.timeout) == (2, 0.1, 2.0)


def test_an_error_that_takes_no_attributes_still_arrives():
    class Frozen(Exception):
        def __setattr__(self, name, value):
            raise AttributeError(name)

    assert isinstance(Breaker("b").try_execute(raising(Frozen())).error, Frozen)


@pytest.mark.parametrize("value", [None, False, 0, "", []])
def test_any_value_is_a_fallback(value):
    assert Breaker("b").execute(fail, fallback=value) is value
    assert Breaker("b", fallback=value).execute(fail) is value
    assert Breaker("b", fallback="default").execute(fail, value) is value


def test_a_fallback_gets_as_much_as_it_takes():
    class Callable:
        def __call__(self, error, first):
            return first

        def method(self, error, first, second):
            return first, second

    def call(fallback):
        return Breaker("b").wrap(fallback=fallback)(lambda *_, **__: fail())(1, 2, key=3)

    assert call(lambda: "nothing") == "nothing"
    assert call(lambda error: type(error)) is Down
    assert call(lambda error, first: first) == 1
    assert call(lambda error, *, key: key) == 3
    assert call(lambda error, first, second, key: key) == 3
    assert call(lambda error, *args, **kwargs: (args, kwargs)) == ((1, 2), {"key": 3})
    assert call(lambda key, **kwargs: (type(key), kwargs)) == (Down, {})
    assert call(Callable()) == 1
    assert call(Callable().method) == (1, 2)
    assert call(functools.partial(lambda given, error: given, "partial")) == "partial"
    assert (call(list), call(dict)) == ([], {})


def test_a_fallbacks_own_error_propagates_uncounted():
    breaker = Breaker("b")
    with pytest.raises(ZeroDivisionError) as raised:
        breaker.execute(fail, lambda: 1 / 0)
    assert isinstance(raised.value.__context__, Down)
    assert_counts(breaker, failures=1, fallbacks=1)


async def test_the_async_forms_await_a_fallback_and_accept_a_plain_target():
    async def later(error):
        return type(error)

    breaker = Breaker("b")
    assert await breaker.execute_async(fail, later) is Down
    assert await breaker.execute_async(ok) == "ok"
    with pytest.raises(TypeError, match="execute_async"):
        breaker.execute(fail, later)


@pytest.mark.parametrize("ignore", [Down, [KeyError, Down], (Down,), {Down}, lambda error: isinstance(error, Down)])
def test_an_ignored_error_is_neutral(ignore):
    breaker = Breaker("b", ignore=ignore, retries=2, consecutive_failures=1, fallback="unused")
    with pytest.raises(Down):
        breaker.execute(fail)
    assert_counts(breaker, state="closed", ignored=1, failures=0, retries=0, fallbacks=0)


def test_a_failed_value_is_delivered_or_given_to_the_fallback(clock):
    breaker = Breaker("b", clock=clock, fail_if=lambda value: value >= 500, retries=1)
    assert breaker.execute(lambda: 503) == 503
    error = breaker.execute(lambda: 502, lambda error: error)
    assert (type(error), error.value) == (FailedResultError, 502)
    result = breaker.try_execute(lambda: 500)
    assert (result.ok, result.status, result.value, result.attempts) == (False, "failed", 500, 2)
    assert breaker.execute(lambda: 200) == 200
    assert_counts(breaker, failures=6, successes=1)


def test_retry_if_narrows_the_retries(clock):
    breaker = Breaker("b", clock=clock, retries=2, retry_if=[ConnectionError])
    assert breaker.try_execute(fail).attempts == 1
    assert breaker.try_execute(raising(ConnectionError())).attempts == 3


@pytest.mark.parametrize(("hook", "target"), [("ignore", fail), ("retry_if", fail), ("fail_if", ok)])
def test_a_classifier_that_raises_leaves_a_circuit_that_recovers(clock, hook, target):
    breaker = Breaker("b", clock=clock, retries=1, fallback="unused", **{hook: lambda _: 1 / 0})
    breaker.trip(1)
    clock.advance(1)
    with pytest.raises(ZeroDivisionError):
        breaker.execute(target)
    assert_counts(breaker, ignored=1, in_flight=0, state="half_open")
    breaker.start().success()
    assert breaker.state == "closed"


@pytest.mark.parametrize("kind", [KeyboardInterrupt, SystemExit, asyncio.CancelledError])
@pytest.mark.parametrize("form", ["execute", "try_execute"])
def test_an_interruption_passes_through_unchanged(kind, form):
    breaker = Breaker("b", retries=2, consecutive_failures=1, fallback="unused")
    with pytest.raises(kind) as raised:
        getattr(breaker, form)(raising(kind()))
    assert not hasattr(raised.value, "breaker_info")
    assert_counts(breaker, state="closed", ignored=1, retries=0, in_flight=0)


def test_a_coroutine_in_a_sync_form_is_an_ignored_type_error():
    breaker = Breaker("b", fallback="unused")
    with pytest.raises(TypeError, match="execute_async"):
        breaker.execute(lambda: asyncio.sleep(0))
    with pytest.raises(TypeError, match="try_execute_async"):
        breaker.try_execute(lambda: asyncio.sleep(0))
    assert_counts(breaker, ignored=2, successes=0, failures=0)


async def test_a_mistake_in_the_call_is_not_counted():
    breaker = Breaker("b", fallback="unused")
    with pytest.raises(TypeError, match="callable"):
        breaker.execute("ok")
    with pytest.raises(TypeError, match="callable"):
        await breaker.execute_async(asyncio.Future())
    with pytest.raises(AttributeError):
        breaker.execute_method("text", "missing")
    with pytest.raises(TypeError, match="args"):
        breaker.execute_method("text", "split", "ex")
    assert_counts(breaker, ignored=0, failures=0, fallbacks=0)


async def test_a_method_by_name():
    breaker = Breaker("b")
    assert breaker.execute_method("a,b", "split", [","]) == ["a", "b"]
    assert breaker.execute_method("a,b", "split", {"sep": ","}) == ["a", "b"]
    assert breaker.execute_method("a", "index", ["z"], fallback=-1) == -1
    assert await breaker.execute_method(asyncio, "sleep", [0, "woke"]) == "woke"
    assert_counts(breaker, successes=3, failures=1)


def test_results(clock):
    breaker = Breaker("b", clock=clock, fallback="unused")
    result = breaker.try_execute(ok)
    assert (result.ok, result.status, result.value, result.error, result.attempts) == (True, "ok", "ok", None, 1)
    result = breaker.try_execute(ok, timeout=0)
    assert (result.status, type(result.error), result.attempts) == ("timed_out", CallTimeoutError, 0)
    breaker.trip()
    result = breaker.try_execute(ok)
    assert (result.ok, result.status, type(result.error), result.attempts) == (False, "rejected", CircuitOpenError, 0)


def test_each_rejection_is_a_new_error_that_says_why(clock):
    breaker = Breaker("payments", clock=clock)
    breaker.trip("30s")
    first, second = (breaker.try_execute(ok).error for _ in range(2))
    assert first is not second
    assert (first.reason, first.retry_after) == ("open", 30.0)
    assert "payments" in str(first) and "open" in first.summary


def test_errors_can_be_pickled(clock):
    full = Breaker("b", clock=clock, max_concurrent=1)
    with full.start():
        errors = [full.try_execute(ok).error, full.try_execute(ok, timeout=0).error]
    full.trip()
    errors += [full.try_execute(ok).error, Breaker("b", fail_if=bool).execute(ok, lambda error: error)]
    assert [type(error) for error in errors] == [RejectedError, CallTimeoutError, CircuitOpenError, FailedResultError]
    for error in errors:
        copy = pickle.loads(pickle.dumps(error))
        assert isinstance(copy, BreakerError)
        assert (type(copy), str(copy), repr(copy.breaker_info)) == (type(error), str(error), repr(error.breaker_info))
        for field in "reason", "retry_after", "summary", "value":
            assert getattr(copy, field, None) == getattr(error, field, None)
    assert isinstance(errors[1], TimeoutError)


def test_a_late_sync_target_is_a_timeout_whose_value_or_error_stands(clock):
    breaker = Breaker("b", clock=clock, timeout=1, retries=2)

    def slow(then):
        clock.advance(0.25)
        assert libbreaker.remaining() == 0.75
        clock.advance(2)
        assert libbreaker.remaining() == 0
        return then()

    assert breaker.execute(lambda: slow(ok), "unused") == "ok"
    assert breaker.execute(lambda: slow(fail), lambda error: type(error)) is Down
    assert_counts(breaker, timeouts=4, failures=4, retries=2, fallbacks=1)


def test_remaining_is_the_nearest_limit_of_the_calls_around(clock):
    outer, inner = Breaker("outer", clock=clock, timeout=2), Breaker("inner", clock=clock)
    assert inner.execute(libbreaker.remaining) is None
    assert outer.execute(lambda: inner.execute(libbreaker.remaining)) == 2
    assert outer.execute(lambda: inner.execute(libbreaker.remaining, timeout=5)) == 2
    assert outer.execute(lambda: inner.execute(libbreaker.remaining, timeout="1s")) == 1
    assert outer.execute(fail, libbreaker.remaining) is None
    assert libbreaker.remaining() is None


@pytest.mark.parametrize("asked", ["soon", float("nan"), -1, object(), True])
def test_a_senseless_asked_wait_is_no_wait(clock, asked):
    error = Down()
    error.retry_after = asked
    breaker = Breaker("b", clock=clock, consecutive_failures=1)
    assert breaker.try_execute(raising(error)).error is error
    assert breaker.snapshot().retry_after == 5


def test_the_retry_budget_bounds_a_storm(clock):
    breaker = Breaker("b", clock=clock, retries=3, failure_rate="off", failing_for="off")
    assert 1000 < sum(breaker.try_execute(fail).attempts for _ in range(1000)) <= 1210


def test_backoff_stays_within_its_cap(clock):
    options = {"retries": 100, "retry_budget": "100%", "retry_delay_max": 2, "mode": "force_closed"}
    breaker, times = Breaker("b", clock=clock, **options), []
    for _ in range(100):
        breaker.execute(ok)
    breaker.try_execute(lambda: (times.append(clock.now), fail()))
    assert len(times) == 101
    assert all(0 <= after - before <= 2.000001 for before, after in itertools.pairwise(times))


def test_a_breaker_is_an_executor():
    breaker = Breaker("b")
    assert isinstance(breaker, Executor)
    with mock.patch.object(breaker, "execute", return_value="fake"):
        assert breaker.execute(fail) == "fake"
