"""Replay the traces in a folder through libbreaker and pybreaker. traffic.py gives the formats."""

import contextlib
import struct
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pybreaker
from traffic import FAIL, START

import libbreaker

# A way to move the breaker's clock, a maker of context managers that each span a call, and the breaker's refusal.
Subject = tuple[Callable[[timedelta], object], Callable[[], Any], type[Exception]]


def ours() -> Subject:
    clock = libbreaker.ManualClock()
    return clock.advance, libbreaker.Breaker("protection", clock=clock).start, libbreaker.RejectedError


def theirs() -> Subject:
    now = datetime.fromtimestamp(0, UTC)

    def advance(by: timedelta) -> None:
        nonlocal now
        now += by

    pybreaker.datetime = SimpleNamespace(now=lambda _zone: now)
    # call() holds a lock while its target runs; calling() is pybreaker's way to let calls overlap.
    return advance, pybreaker.CircuitBreaker().calling, pybreaker.CircuitBreakerError


def replay(trace: bytes, subject: Subject) -> bytearray:
    advance, guard, refusal = subject
    ran = bytearray(len(trace) // 24)
    in_flight = {}
    now = 0
    for time, step, call in struct.iter_unpack("<3i", trace):
        if time > now:
            advance(timedelta(milliseconds=time - now))
            now = time
        with contextlib.suppress(refusal):
            if step == START:
                block = guard()
                block.__enter__()
                in_flight[call], ran[call] = block, 1
            elif ran[call]:
                outcome = (OSError, OSError(), None) if step == FAIL else (None, None, None)
                in_flight.pop(call).__exit__(*outcome)
    return ran


for path in Path(sys.argv[1]).glob("*.trace"):
    for name, make in ("libbreaker", ours), ("pybreaker", theirs):
        Path(f"{path}.{name}.ran").write_bytes(replay(path.read_bytes(), make()))
