"""Custom state and custom storage."""

import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from libbreaker import Breaker, CallTimeoutError, CircuitOpenError, ConfigError, MemoryStorage, Registry
from support import STATE_KINDS, Down, assert_counts, fail, hang, kinds, ok, raising, record, spawn


class State:
    """Opens at the second failure, and allows as many health checks as it is given."""

    def __init__(self):
        self.log, self.failures, self.checks = [], 0, 0

    def is_closed(self):
        return self.failures < 2

    def is_opened(self):
        return not self.is_closed()

    def can_perform_health_check(self):
        allowed = self.checks > 0
        time.sleep(0)
        return allowed

    def get_summary(self):
        return f"{self.failures} failures"

    def reset(self):
        self.failures = 0

    def track_request_start(self):
        self.checks -= self.is_opened()
        self.log.append("start")
        return len(self.log)

    def track_request_success(self, token):
        self.log.append(("success", token))

    def track_request_failure(self, token, error):
        self.failures += 1
        self.log.append(("failure", token, type(error)))

    def track_request_fallback(self, error):
        self.log.append(("fallback", type(error)))


async def test_a_state_decides_while_timeouts_retries_and_fallbacks_work(clock):
    breaker = Breaker("b", clock=clock, state=(state := State()), timeout=1, retries=5, retry_delay=0)
    events, targets = record(breaker, STATE_KINDS), iter([fail, hang])
    task = await spawn(breaker.execute_async(lambda: next(targets)(), "fallback"))
    clock.advance(1)
    assert await task == "fallback"
    failures = ["start", ("failure", 1, Down), "start", ("failure", 3, CallTimeoutError)]
    assert state.log == [*failures, ("fallback", CallTimeoutError)]
    error = breaker.try_execute(ok).error
    assert (type(error), error.summary, breaker.summary()) == (CircuitOpenError, "2 failures", "2 failures")
    assert breaker.state == breaker.snapshot().state == "open"
    breaker.reset()
    assert (breaker.execute(ok), kinds(events)) == ("ok", ["opened", "closed"])


def test_a_state_hears_nothing_of_a_call_that_the_bulkhead_refuses():
    breaker = Breaker("b", state=(state := State()), max_concurrent=1)
    with breaker.start():
        assert breaker.try_execute(ok).error.reason == "bulkhead"
    breaker.record_fallback(Down())
    assert state.log == ["start", ("success", 1), ("fallback", Down)]


def test_an_ignored_call_is_a_success_unless_the_state_can_tell():
    breaker = Breaker("b", state=(state := State()), ignore=Down)
    breaker.try_execute(fail)
    state.track_request_ignored = lambda token: state.log.append(("ignored", token))
    breaker.start()
    assert state.log == ["start", ("success", 1), "start", ("ignored", 3)]


def test_the_check_and_the_start_are_one_step():
    breaker = Breaker("b", state=(state := State()))
    state.failures, state.checks = 2, 50
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: breaker.try_execute(ok).ok, range(400))) == 50


@pytest.mark.parametrize("method", [name for name in vars(State) if not name.startswith("_")])
def test_a_state_that_raises_changes_no_result_and_leaks_no_slot(method):
    breaker = Breaker("b", state=(state := State()), max_concurrent=1)
    setattr(state, method, raising(OSError("state")))
    with warnings.catch_warnings(action="ignore"):
        assert [breaker.execute(ok), breaker.execute(fail, "fallback"), breaker.execute(ok)] == ["ok", "fallback", "ok"]
        breaker.reset(), breaker.summary()
        assert_counts(breaker, in_flight=0, successes=2, failures=1)


def test_a_state_may_call_its_breaker():
    breaker = Breaker("b", state=(state := State()))
    state.track_request_start = lambda: breaker.snapshot().state
    breaker.execute(ok)
    assert state.log == [("success", "closed")]


def test_a_state_that_calls_through_its_breaker_is_left_out_of_that_call():
    breaker = Breaker("b", state=(state := State()))
    state.track_request_start = lambda: breaker.execute(ok)
    breaker.execute(ok)
    assert state.log == [("success", "ok")]
    assert_counts(breaker, successes=2, in_flight=0)


def test_a_summary_that_raises_gives_way_to_the_breakers_own():
    breaker = Breaker("b", state=(state := State()))
    state.get_summary = raising(OSError("state"))
    with pytest.warns(RuntimeWarning, match="get_summary of the state State raised OSError"):
        assert "closed" in breaker.summary()


def test_breakers_open_and_close_together_through_a_storage(clock):
    storage = MemoryStorage()
    first, second = (Breaker("b", clock=clock, storage=storage, failure_count=2, open_for=30) for _ in range(2))
    first.try_execute(fail)
    second.try_execute(fail)
    assert (len(storage.all_since(0)), second.state) == (2, "open")
    clock.advance(1)
    assert first.try_execute(ok).error.retry_after == pytest.approx(29, abs=0.002)
    assert Breaker("new", clock=clock, storage=storage, failure_count=2, open_for=30).state == "open"
    second.reset()
    assert storage.last_failure_time() is None
    clock.advance(1)
    assert first.execute(ok) == "ok"


def test_a_storage_is_read_once_an_interval(clock):
    storage, reads = MemoryStorage(), []
    storage.all_since = lambda at: reads.append(at) or []
    breaker = Breaker("b", clock=clock, storage=storage, failure_count=2, sync_interval=1)
    for _ in range(25):
        breaker.execute(ok)
        clock.advance("100ms")
    assert len(reads) == 3


@pytest.mark.parametrize("broken", [raising(OSError("disk")), lambda *_: "nonsense"])
def test_a_broken_storage_is_an_event_and_local_rules_go_on(clock, broken):
    storage = MemoryStorage()
    breaker = Breaker("b", clock=clock, storage=storage, failure_count=2, max_concurrent=1)
    storage.fail = storage.clear = storage.all_since = storage.last_failure_time = broken
    events = record(breaker, ["store_error"])
    assert [type(breaker.try_execute(fail).error) for _ in range(3)] == [Down, Down, CircuitOpenError]
    clock.advance(5)
    assert (breaker.execute(ok), breaker.state) == ("ok", "closed")
    assert events and all(isinstance(event.error, Exception) for event in events)


def test_a_registry_asks_for_each_storage_once():
    registry, storages = Registry({"defaults": {"failure_count": 1}}), []
    registry.storage_for = lambda name: storages.append(MemoryStorage()) or storages[-1]
    registry.get("b").try_execute(fail)
    assert (registry.get("b").state, [len(storage.all_since(0)) for storage in storages]) == ("open", [1])


def test_contradictions():
    with pytest.raises(ConfigError, match="state, storage"):
        Breaker("b", state=State(), storage=MemoryStorage(), failure_count=1)
    with pytest.raises(ConfigError, match="failure_count"):
        Breaker("b", storage=MemoryStorage())
