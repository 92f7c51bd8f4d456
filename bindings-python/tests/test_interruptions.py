"""An interruption in user code reaches the caller, and leaves the breaker whole."""

import asyncio
import contextlib
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from libbreaker import Breaker, MemoryStorage, Registry
from support import KINDS, PATIENCE, STATE_KINDS, Down, assert_counts, fail, kinds, ok, raising, record


class Stop(BaseException):
    pass


class State:
    opened = False

    def is_opened(self):
        return self.opened

    def is_closed(self):
        return not self.opened

    def can_perform_health_check(self):
        return False

    def get_summary(self):
        return "custom"

    def reset(self):
        self.opened = False

    def track_request_start(self): ...

    def track_request_success(self, token): ...

    def track_request_failure(self, token, error):
        self.opened = True

    def track_request_fallback(self, error): ...


class Monitor:
    log_success = log_failure = log_opened = log_closed = log_error = staticmethod(lambda *_: None)


def make(custom, clock):
    """A breaker with one slot, which one failure opens."""
    options = {"state": custom} if isinstance(custom, State) else {"failure_count": 1}
    if isinstance(custom, MemoryStorage | Monitor):
        options["storage" if isinstance(custom, MemoryStorage) else "monitor"] = custom
    return Breaker("b", clock=clock, max_concurrent=1, **options)


def use_a_permit(breaker, target):
    with contextlib.suppress(Exception), breaker.start():
        return target()
    breaker.record_fallback(Down())


FORMS = {
    "sync": lambda breaker, target: breaker.execute(target, None),
    "async": lambda breaker, target: asyncio.run(breaker.execute_async(target, None)),
    "generator": lambda breaker, target: list(breaker.wrap(fallback=None)(lambda: (yield target()))()),
    "permit": use_a_permit,
}


def go_through_an_outage(breaker, form):
    for target in ok, fail, ok:
        FORMS[form](breaker, target)
    breaker.reset()


def assert_whole(breaker):
    """From another thread, which a lock that was left held would stop."""

    def check():
        breaker.reset()
        assert_counts(breaker, in_flight=0, queued=0, state="closed")
        events = record(breaker, STATE_KINDS)
        assert breaker.execute(ok) == "ok"
        breaker.try_execute(fail), breaker.reset()
        assert kinds(events) == ["opened", "closed"]

    ThreadPoolExecutor(1).submit(check).result(PATIENCE)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["started", "success", "failure", "rejected", "fallback", "opened", "closed"])
def test_in_a_listener(clock, form, kind):
    breaker = make(None, clock)
    stop = breaker.on(kind, raising(Stop()))
    later = record(breaker, [kind])
    with pytest.raises(Stop) as _kept_with_its_frames:
        go_through_an_outage(breaker, form)
    stop()
    assert kinds(later) == [kind]
    assert_whole(breaker)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (kind, name)
        for kind in (State, Monitor, MemoryStorage)
        for name in vars(kind)
        if name[0] != "_" and name not in ("opened", "is_closed")
    ],
)
def test_in_a_state_a_monitor_or_a_storage(clock, form, kind, method):
    breaker = make(custom := kind(), clock)
    with mock.patch.object(custom, method, raising(Stop())), pytest.raises(Stop) as _kept_with_its_frames:
        go_through_an_outage(breaker, form)
    assert_whole(breaker)


def test_the_rest_of_a_calls_events_are_still_delivered(clock):
    breaker = make(None, clock)
    breaker.on("failure", raising(Stop()))
    events = record(breaker)
    with pytest.raises(Stop):
        breaker.try_execute(fail)
    assert kinds(events) == ["started", "failure", "opened", "completed"]


def test_the_other_breakers_of_a_registry_still_tell_of_a_new_configuration():
    registry = Registry()
    registry.get("a"), registry.get("b")
    registry.on("opened", raising(Stop()))
    events = record(registry)
    with pytest.raises(Stop):
        registry.configure({"defaults": {"mode": "force_open"}})
    assert sorted(event.breaker for event in events) == ["a", "b"]


def test_an_interrupted_state_is_not_taken_as_closed(clock):
    breaker = make(state := State(), clock)
    breaker.try_execute(fail)
    events = record(breaker)
    with mock.patch.object(state, "is_opened", raising(Stop())), pytest.raises(Stop):
        breaker.execute(ok)
    assert events == []


def test_an_interrupted_storage_gets_the_next_job(clock):
    breaker = make(storage := MemoryStorage(), clock)
    with mock.patch.object(storage, "clear", raising(Stop())), pytest.raises(Stop):
        breaker.trip(), breaker.reset()
    breaker.try_execute(fail)
    assert len(storage.all_since(0)) == 1


def with_frames_left(count, action):
    def descend():
        try:
            left = descend()
        except RecursionError:
            left = 0
        if left == count:
            with contextlib.suppress(RecursionError):
                action()
        return left + 1

    descend()


@pytest.mark.parametrize("form", ["sync", "generator", "permit"])
@pytest.mark.parametrize("kind", [Monitor, State, MemoryStorage])
def test_a_recursion_error_at_any_depth(clock, form, kind):
    finished = []
    with warnings.catch_warnings(action="ignore"):
        for count in range(2, 30):
            breaker = make(kind(), clock)
            record(breaker, KINDS + STATE_KINDS)
            with_frames_left(count, lambda breaker=breaker: finished.append(go_through_an_outage(breaker, form)))
            assert_whole(breaker)
    assert 0 < len(finished) < 28
