"""Custom state and custom storage."""

import bisect
import os
import threading
import weakref
from collections.abc import Callable

from ._protocols import CircuitState, FailureStorage


class StateWithLock:
    """A user's state, and the lock that the native module holds around each use of it.

    The lock is Python's, which Ctrl-C interrupts and gevent patches.
    """

    def __init__(self, state: CircuitState) -> None:
        self.state, self.lock = state, threading.RLock()
        states.add(weakref.ref(self, states.discard))


# Not a WeakSet, which cannot be copied while another thread adds to it.
states: set[weakref.ref[StateWithLock]] = set()


def renew_locks() -> None:
    """In the child of a fork, the thread that held a lock may be gone."""
    for reference in states.copy():
        if state := reference():
            state.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=renew_locks)


def summary_text(get_summary: Callable[[], object]) -> str:
    return str(get_summary() or "")


def read_storage(storage: FailureStorage, since: int) -> tuple[list[int], int | None]:
    failures, last = [int(at) for at in storage.all_since(since)], storage.last_failure_time()
    return failures, None if last is None else int(last)


class MemoryStorage:
    """A `FailureStorage` in this process's memory. It keeps enough failures for any breaker with a storage."""

    def __init__(self) -> None:
        self._failures: list[int] = []

    def fail(self, at: int) -> None:
        bisect.insort(self._failures, at)
        del self._failures[:-100_000]

    def clear(self) -> None:
        self._failures = []

    def all_since(self, at: int) -> list[int]:
        failures = self._failures
        return failures[bisect.bisect_left(failures, at) :]

    def last_failure_time(self) -> int | None:
        return max(self._failures[-1:], default=None)
