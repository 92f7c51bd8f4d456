"""What the adaptive options report, in Python's own types."""

import contextlib

from libbreaker import Breaker, Registry, RejectedError
from support import record

LEARNED = {"concurrency_limit": int, "usual_failure_rate": float, "usual_duration": float, "overdue_after": float}


def overload(breaker, clock):
    """Calls a dependency that answers 400 calls a second, at half that rate and then at more than twice it."""
    waiting = []
    for now in range(14_000):
        if now % 10 == 0:
            for _ in range(min(len(waiting), 4)):
                waiting.pop(0).success()
        if now % 5 == 0 or now > 8_000:
            with contextlib.suppress(RejectedError):
                waiting.append(breaker.start())
        clock.advance("1ms")


def test_snapshots_and_the_opened_event_show_what_was_learned(clock):
    bulkheads = {"pool": {"max_concurrent": 1000, "adaptive_limit": True}}
    registry = Registry({"bulkheads": bulkheads}, clock=clock)
    breaker, events = registry.get("db", preset="adaptive", bulkhead="pool"), record(registry, ["opened"])
    overload(breaker, clock)
    breaker.trip()

    [event], snapshot = events, breaker.snapshot()
    assert {name: type(getattr(snapshot, name)) for name in LEARNED} == LEARNED
    assert [getattr(event, name) for name in LEARNED] == [getattr(snapshot, name) for name in LEARNED]
    assert (snapshot.rule, 0.001 < snapshot.usual_duration < 0.1) == ("trip", True)
    assert registry.snapshot().bulkheads["pool"].concurrency_limit == snapshot.concurrency_limit


def test_generators_that_have_given_an_item_do_not_hang(clock):
    breaker = Breaker("feed", preset="adaptive", clock=clock)
    for _ in range(10):
        breaker.execute(lambda: None)

    @breaker
    def follow():
        yield from range(2)

    streams = [follow() for _ in range(5)]
    assert [next(stream) for stream in streams] == [0] * 5
    clock.advance("1min")
    assert (breaker.state, breaker.snapshot().in_flight) == ("closed", 5)
    assert [list(stream) for stream in streams] == [[1]] * 5
