import itertools
import random
import warnings

import pytest

from libbreaker import Breaker, CircuitOpenError, ConfigError, ManualClock, Monitor
from support import KINDS, STATE_KINDS, Down, assert_counts, fail, kinds, ok, raising, record


def test_the_events_of_a_call_in_order(clock):
    breaker, error = Breaker("b", clock=clock, consecutive_failures=1), Down()
    breaker.trip(1)
    clock.advance(1)
    events = record(breaker)
    breaker.execute(lambda: (clock.advance(2), raising(error)()), None, command="read")
    assert kinds(events) == ["half_opened", "started", "failure", "opened", "fallback", "completed"]
    assert {event.breaker for event in events} == {"b"}
    _, started, failure, _, fallback, completed = events
    assert (started.command, started.error, started.duration) == ("read", None, None)
    assert (failure.error, failure.duration, fallback.error) == (error, 2, error)
    assert (completed.status, completed.duration, completed.target_duration) == ("failed", 2, 2)
    assert completed.form == "throw"


def test_rejections_retries_and_ignored_calls(clock):
    breaker = Breaker("b", clock=clock, retries=1, ignore=KeyError)
    events = record(breaker, ["retry", "ignored", "rejected", "completed"])
    breaker.try_execute(fail)
    breaker.try_execute(raising(KeyError()))
    breaker.trip()
    result = breaker.try_execute(ok)
    assert kinds(events) == ["retry", "completed", "ignored", "completed", "rejected", "completed"]
    assert (type(events[0].error), type(events[2].error), events[1].form) == (Down, KeyError, "return")
    assert (events[4].reason, events[4].dry_run, events[4].error) == ("open", False, result.error)


def test_opened_says_which_rule_was_met():
    breaker = Breaker("b", consecutive_failures=3)
    events = record(breaker, ["opened"])
    for _ in range(3):
        breaker.try_execute(fail)
    assert (events[0].rule, events[0].consecutive_failures, events[0].retry_after) == ("consecutive_failures", 3, 5)
    assert repr(events[0]).startswith("Event(kind='opened', previous='closed'")


def test_a_listener_hears_from_when_it_is_added_until_it_is_removed():
    breaker, heard = Breaker("b"), []
    wrapped = breaker(ok)
    wrapped()
    stops = [breaker.on("success", heard.append) for _ in range(2)]
    for stop in stops[0], stops[0], stops[1]:
        stop()
        wrapped()
    assert len(heard) == 2
    assert_counts(breaker, successes=4)
    with pytest.raises(ConfigError, match="opened"):
        breaker.on("open", print)


def trace(breaker, clock):
    chance, statuses = random.Random(7), []
    for step in range(600):
        failing = 0.9 if step // 100 % 2 else 0.05
        statuses.append(breaker.try_execute(fail if chance.random() < failing else ok).status)
        clock.advance("150ms")
    return statuses


@pytest.mark.parametrize("mischief", ["raises", "re-enters", "unsubscribes"])
def test_a_listener_cannot_change_a_call(mischief):
    def run(listening):
        breaker = Breaker("b", clock=(clock := ManualClock()), max_concurrent=1, retries=1, seed=1)

        def listener(event):
            match mischief:
                case "raises":
                    raise OSError("listener")
                case "re-enters":
                    breaker.snapshot(), breaker.configure(retries=1), breaker.on("closed", print)()
                case "unsubscribes":
                    stops[event.kind]()

        stops = {kind: breaker.on(kind, listener) for kind in listening}
        return trace(breaker, clock), breaker.snapshot()

    with warnings.catch_warnings(record=True, action="always") as caught:
        assert run(KINDS + STATE_KINDS) == run(())
    assert bool(caught) == (mischief == "raises")


def test_a_listeners_error_is_a_warning_even_when_warnings_are_errors():
    breaker = Breaker("b")
    breaker.on("success", raising(OSError("listener")))
    heard = record(breaker, ["success"])
    with warnings.catch_warnings(record=True, action="error") as caught:
        assert breaker.execute(ok) == "ok"
    assert "'success' on breaker 'b' raised OSError: listener" in str(caught[0].message)
    assert len(heard) == 1


@pytest.mark.parametrize("kind", ["started", "success", "completed"])
def test_ctrl_c_in_a_listener_propagates_and_leaks_no_slot(kind):
    breaker = Breaker("b", max_concurrent=1)
    stop = breaker.on(kind, raising(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        breaker.execute(ok)
    stop()
    assert breaker.execute(ok) == "ok"


def test_a_listener_may_make_a_call():
    breaker, results = Breaker("b", consecutive_failures=1), []
    breaker.on("opened", lambda _: results.append(breaker.try_execute(ok)))
    breaker.try_execute(fail)
    assert isinstance(results[0].error, CircuitOpenError)


def test_dry_run_sees_what_enforce_would_do():
    def run(mode):
        breaker = Breaker("b", clock=(clock := ManualClock()), mode=mode, open_for=2)
        events = record(breaker, STATE_KINDS)
        return trace(breaker, clock).count("rejected"), kinds(events), breaker.snapshot().rejected

    refused, events, rejected = run("enforce")
    assert refused == rejected > 0 and "closed" in events
    assert run("dry_run") == (0, events, rejected)


def test_a_monitor(clock):
    class Recorder:
        def __getattr__(self, name):
            return lambda *args: heard.append((name, *args))

    heard, error = [], Down()
    breaker = Breaker("b", clock=clock, consecutive_failures=1, monitor=Recorder())
    breaker.execute(lambda: clock.advance("250ms"))
    breaker.try_execute(fail)
    for target in raising(error), ok:
        clock.advance(5)
        breaker.execute(target, None)
    failed = ("log_failure", 0)
    assert heard == [
        *[("log_success", 250), failed, ("log_opened",)],
        *[failed, ("log_error", error)],
        *[("log_success", 0), ("log_closed",)],
    ]


def test_a_monitor_may_be_partial_may_raise_and_may_be_replaced():
    class Counting(Monitor):
        calls = itertools.count()

        def log_success(self, milliseconds):
            raise OSError(next(self.calls))

    breaker = Breaker("b", monitor=Counting())
    with pytest.warns(RuntimeWarning, match="OSError"):
        assert breaker.execute(ok) == "ok"
    breaker.configure(monitor="off")
    assert (breaker.execute(ok), next(Counting.calls)) == ("ok", 1)
    with pytest.raises(ConfigError, match="log_success"):
        Breaker("b", monitor=object())
