import random
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from libbreaker import Breaker, CircuitOpenError, ConfigError, ManualClock, Registry
from support import KINDS, PATIENCE, STATE_KINDS, Down, assert_counts, fail, kinds, ok, raising, record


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


def test_listeners_see_the_calls_details_on_its_error():
    breaker, statuses = Breaker("b", consecutive_failures=1), []
    for kind in "failure", "rejected":
        breaker.on(kind, lambda event: statuses.append(event.error.breaker_info.status))
    breaker.try_execute(fail), breaker.try_execute(ok)
    assert statuses == ["failed", "rejected"]


def test_a_change_that_another_thread_makes_waits_for_the_one_being_delivered():
    breaker = Breaker("b")
    with ThreadPoolExecutor(1) as other:
        breaker.on("opened", lambda _: other.submit(breaker.reset).result(PATIENCE))
        events = record(breaker, STATE_KINDS)
        breaker.trip()
    assert kinds(events) == ["opened", "closed"]


def test_changes_of_state_arrive_in_order_when_threads_race():
    registry = Registry()
    breaker = registry.get("b", consecutive_failures=1, open_for="1h")
    for kind in STATE_KINDS:
        breaker.on(kind, lambda _: time.sleep(0))  # Lets another thread overtake this one.
    own, shared = record(breaker, STATE_KINDS), record(registry, STATE_KINDS)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: breaker.reset() if n % 2 else breaker.try_execute(fail), range(4000)))
    breaker.reset()
    assert own and kinds(own) == kinds(shared) == ["opened", "closed"] * (len(own) // 2)


@pytest.mark.parametrize("owner", ["breaker", "registry"])
def test_only_the_first_and_the_last_listener_of_a_kind_visit_the_breakers(owner):
    registry = Registry()
    breakers = [registry.get(str(n)) for n in range(50)]
    source, affected = (registry, 50) if owner == "registry" else (breakers[0], 1)
    with mock.patch.object(Breaker, "_update_hooks", autospec=True, side_effect=Breaker._update_hooks) as update:
        for stop in [source.on("success", print) for _ in range(200)]:
            stop(), stop()
    assert update.call_count == 2 * affected
