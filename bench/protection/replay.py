"""Replay the traces in a folder through libbreaker or pybreaker. traffic.py gives the formats.

Usage: replay.py FOLDER SUBJECT...
"""

import contextlib
import struct
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import pybreaker
from traffic import FAIL, START, runs

import libbreaker


class Subject(NamedTuple):
    """A new breaker on a clock of its own. `start` raises `refusal`, or gives what `succeed` and `fail` take."""

    advance: Callable[[timedelta], object]
    start: Callable[[], Any]
    succeed: Callable[[Any], object]
    fail: Callable[[Any], object]
    refusal: type[Exception]


def ours(seed: int, **options: Any) -> Subject:
    clock = libbreaker.ManualClock()
    breaker = libbreaker.Breaker("protection", clock=clock, seed=seed, **options)
    permit = libbreaker.Permit
    return Subject(clock.advance, breaker.start, permit.success, permit.failure, libbreaker.RejectedError)


def theirs() -> Subject:
    breaker = pybreaker.CircuitBreaker()
    now = datetime.fromtimestamp(0, UTC)
    vars(pybreaker)["datetime"] = SimpleNamespace(now=lambda _zone: now)

    def advance(by: timedelta) -> None:
        nonlocal now
        now += by

    def start() -> Any:
        # call() holds a lock while its target runs; calling() is pybreaker's way to let calls overlap.
        block = breaker.calling()
        block.__enter__()
        return block

    def succeed(block: Any) -> None:
        block.__exit__(None, None, None)

    def fail(block: Any) -> None:
        # The failure that opens the circuit comes back as a refusal.
        with contextlib.suppress(pybreaker.CircuitBreakerError):
            block.__exit__(OSError, OSError(), None)

    return Subject(advance, start, succeed, fail, pybreaker.CircuitBreakerError)


SUBJECTS: dict[str, Callable[[int], Subject]] = {
    "adaptive": lambda seed: ours(seed, preset="adaptive"),
    "defaults": ours,
    "pybreaker": lambda _: theirs(),
}


@cache
def milliseconds(count: int) -> timedelta:
    return timedelta(milliseconds=count)


def replay(trace: bytes, subject: Subject) -> bytearray:
    advance, start, succeed, fail, refusal = subject
    ran = bytearray(len(trace) // 24)
    in_flight = {}
    now = 0
    for time, step, call in struct.iter_unpack("<3i", trace):
        if step != START and not ran[call]:
            continue
        if time > now:
            advance(milliseconds(time - now))
            now = time
        if step == START:
            try:
                in_flight[call] = start()
            except refusal:
                continue
            ran[call] = 1
        else:
            (fail if step == FAIL else succeed)(in_flight.pop(call))
    return ran


if __name__ == "__main__":
    for name in sys.argv[2:]:
        for run in runs(Path(sys.argv[1])):
            Path(f"{run.trace}.{name}.ran").write_bytes(replay(run.trace.read_bytes(), SUBJECTS[name](run.seed + 1)))
