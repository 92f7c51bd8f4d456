import asyncio
import dataclasses
import gc
import heapq
import json
import random
import weakref
from datetime import timedelta
from decimal import Decimal

import pytest

from libbreaker import Breaker, CircuitOpenError, ConfigError, ManualClock
from support import Down, assert_counts, fail, ok, record


@pytest.mark.parametrize("value", [90, 90.0, "1.5min", timedelta(seconds=90), Decimal(90)])
def test_durations(value):
    assert Breaker("b", open_for=value).snapshot().options["open_for"] == 90


def test_a_computed_float_is_a_duration_or_a_share():
    options = Breaker("b", open_for=0.1 + 0.2, failure_rate=1 / 3).snapshot().options
    assert (options["open_for"], options["failure_rate"]) == pytest.approx((0.3, 1 / 3), abs=1e-4)


@pytest.mark.parametrize("key", ["open_for", "failure_rate", "max_concurrent", "mode", "rate_limit"])
@pytest.mark.parametrize("value", [float("nan"), float("inf"), -float("inf"), 10**400, True, [1], b"1", "\ud800"])
def test_a_bad_value_names_its_key(key, value):
    with pytest.raises(ConfigError, match=key):
        Breaker("b", **{key: value})


@pytest.mark.parametrize("key", ["ignore", "fail_if", "retry_if", "clock", "state", "storage"])
@pytest.mark.parametrize("value", [7, "text", [int]])
def test_a_bad_object_names_its_key(key, value):
    with pytest.raises(ConfigError, match=key):
        Breaker("b", failure_count=1, **{key: value})


@pytest.mark.parametrize("value", [KeyError, asyncio.sleep])
def test_a_predicate_that_would_match_everything_is_refused(value):
    with pytest.raises(ConfigError, match="fail_if"):
        Breaker("b", fail_if=value)


@pytest.mark.parametrize("name", ["", "x" * 257, None, 7, "\ud800"])
def test_a_bad_name(name):
    with pytest.raises(ConfigError, match="name"):
        Breaker(name)


@pytest.mark.parametrize("value", [-1, float("nan"), "soon", [1]])
def test_a_bad_duration_in_a_method(clock, value):
    breaker = Breaker("b")
    for use in breaker.trip, clock.advance, lambda value: breaker.execute(ok, timeout=value):
        with pytest.raises(ConfigError):
            use(value)
    assert_counts(breaker, state="closed", successes=0)


def test_keys_match_in_any_case_and_none_is_not_given():
    breaker = Breaker("b", openFor=9, timeout=None, failIf=lambda value: True, ignore=None)
    assert not breaker.try_execute(ok).ok
    assert (breaker.snapshot().options["open_for"], breaker.snapshot().options["timeout"]) == (9, None)


def test_configure_applies_everything_or_nothing():
    breaker = Breaker("b")
    wrapped = breaker(fail)
    with pytest.raises(ConfigError):
        breaker.configure(fallback="no", open_for="soon")
    with pytest.raises(ConfigError):
        breaker.configure(open_for=1, ignore=7)
    with pytest.raises(ConfigError, match="clock"):
        breaker.configure(clock=ManualClock())
    with pytest.raises(Down):
        wrapped()
    assert breaker.snapshot().options["open_for"] == 5
    breaker.configure(fallback="yes", fail_if=bool)
    assert (wrapped(), breaker.execute(ok)) == ("yes", "yes")
    breaker.configure(fail_if="off")
    assert breaker.execute(ok) == "ok"


def test_a_snapshot_is_plain_data():
    breaker = Breaker("b", preset="mjolnir", rate_limit="10/s")
    breaker.execute(ok)
    data = json.loads(json.dumps(dataclasses.asdict(breaker.snapshot())))
    assert (data["name"], data["state"], data["mode"], data["successes"]) == ("b", "closed", "enforce", 1)
    options = data["options"]
    assert (options["failure_rate"], options["timeout"], options["failing_for"]) == (0.5, 2, None)
    assert Breaker("copy", **options).snapshot().options["rate_limit"] == options["rate_limit"]
    assert "closed" in breaker.summary() and repr(breaker) == "<Breaker 'b' closed>"


def test_a_permit_is_settled_once():
    breaker = Breaker("b")
    permit = breaker.start()
    permit.failure(Down())
    permit.success()
    permit.ignore()
    breaker.record_fallback(Down())
    assert_counts(breaker, failures=1, successes=0, ignored=0, in_flight=0, fallbacks=1)


def test_a_dropped_permit_is_ignored():
    breaker = Breaker("b", max_concurrent=1)
    breaker.start()
    assert_counts(breaker, ignored=1, in_flight=0)


def test_a_with_block_classifies_its_end(clock):
    breaker = Breaker("b", clock=clock, ignore=KeyError, consecutive_failures=2)
    with breaker.start():
        pass
    for error in KeyError(), KeyboardInterrupt():
        with pytest.raises(type(error)), breaker.start():
            raise error
    assert_counts(breaker, successes=1, ignored=2)
    with pytest.raises(asyncio.CancelledError), breaker.start():
        clock.advance(1)
        raise asyncio.CancelledError
    assert_counts(breaker, timeouts=1)
    asking = Down()
    asking.retry_after = timedelta(minutes=1)
    with pytest.raises(Down), breaker.start():
        raise asking
    with pytest.raises(CircuitOpenError) as raised:
        breaker.start()
    assert raised.value.retry_after == 60


def test_quick_errors_among_slow_successes_refuse_nothing(clock):
    breaker, chance, pending = Breaker("b", clock=clock), random.Random(1), []
    for tick in range(30 * 500):
        while pending and pending[0][0] <= tick:
            heapq.heappop(pending)[2]()
        permit = breaker.start()
        ticks, settle = (1, permit.failure) if chance.random() < 0.1 else (200, permit.success)
        heapq.heappush(pending, (tick + ticks, tick, settle))
        clock.advance("2ms")
    assert_counts(breaker, rejected=0, state="closed")


def test_cycles_through_native_objects_are_collected():
    class Service:
        def __init__(self):
            self.breaker = Breaker("b", fallback=self.use, ignore=self.use)
            self.wrapped = self.breaker.wrap(fallback=self.use)(self.use)
            self.permit = self.breaker.start()
            self.breaker.on("failure", self.use)
            self.events = record(self.breaker)
            self.result = self.breaker.try_execute(lambda: (self, fail()))
            self.stream = self.breaker(self.items)()
            next(self.stream)

        def use(self, *_):
            return False

        def items(self):
            yield self

    service = weakref.ref(Service())
    gc.collect()  # Closes the generator, whose events are new objects that keep the cycle for one more round.
    gc.collect()
    assert service() is None
