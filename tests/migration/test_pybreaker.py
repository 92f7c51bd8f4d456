"""The manual's table for pybreaker, with both libraries on one manual clock."""

import random
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pybreaker
import pytest

from libbreaker import Breaker, CircuitOpenError, ManualClock


def work(fails: bool) -> str:
    if fails:
        raise ConnectionError
    return "good"


def answer(call: Callable[[bool], str], fails: bool) -> str:
    try:
        return call(fails)
    except (pybreaker.CircuitBreakerError, CircuitOpenError):
        return "rejected"
    except ConnectionError:
        return "failed"


@pytest.mark.parametrize("seed", range(20))
def test_the_same_calls_get_the_same_answers(seed: int, monkeypatch: pytest.MonkeyPatch) -> None:
    chance, clock, now = random.Random(seed), ManualClock(), datetime(2000, 1, 1, tzinfo=UTC)
    monkeypatch.setattr(pybreaker, "datetime", SimpleNamespace(now=lambda zone: now))
    failures, period, successes = chance.randint(1, 5), chance.randint(1, 9), chance.randint(1, 3)
    theirs = pybreaker.CircuitBreaker(failures, period, success_threshold=successes, throw_new_error_on_trip=False)
    ours = Breaker("ours", consecutive_failures=failures, open_for=period, close_after=successes, clock=clock)

    answers = set()
    for _ in range(300):
        step, fails = timedelta(seconds=chance.choice([0.5, 1, 2])), chance.random() < 0.6
        now += step
        clock.advance(step)
        answers.add(got := answer(theirs(work), fails))
        assert answer(ours(work), fails) == got
    assert answers == {"good", "failed", "rejected"}


def test_the_defaults() -> None:
    theirs = pybreaker.CircuitBreaker()
    assert (theirs.fail_max, theirs.reset_timeout) == (5, 60)
    assert [answer(theirs(work), True) for _ in range(5)] == ["failed"] * 4 + ["rejected"]


def test_an_excluded_error_ends_only_their_run_of_failures() -> None:
    theirs = pybreaker.CircuitBreaker(fail_max=2, exclude=[KeyError])
    ours = Breaker("ours", consecutive_failures=2, ignore=[KeyError], clock=ManualClock())
    for error in ConnectionError, KeyError, ConnectionError:
        with pytest.raises(error), theirs.calling():
            raise error
        with pytest.raises(error), ours.start():
            raise error
    assert (theirs.current_state, ours.state) == ("closed", "open")


def test_listeners_hear_the_controls() -> None:
    heard: list[str] = []

    class Listener(pybreaker.CircuitBreakerListener):
        def state_change(self, cb: object, old_state: object, new_state: pybreaker.CircuitBreakerState) -> None:
            heard.append(new_state.name)

    theirs, ours = pybreaker.CircuitBreaker(listeners=[Listener()]), Breaker("ours", clock=ManualClock())
    ours.on("opened", lambda event: heard.append(ours.state))
    ours.on("closed", lambda event: heard.append(ours.state))
    for control in theirs.open, ours.trip, theirs.close, ours.reset:
        control()
    assert heard == ["open", "open", "closed", "closed"]


def test_threads_overlap_only_in_ours() -> None:
    theirs, ours, both = pybreaker.CircuitBreaker(), Breaker("ours"), threading.Barrier(2, timeout=60)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda _: ours.execute(both.wait), range(2))) == [0, 1]

        def overlaps() -> bool:
            other = pool.submit(theirs.call, work, False)
            with pytest.raises(TimeoutError):
                other.result(timeout=0.05)
            return other.done()

        assert not theirs.call(overlaps)
