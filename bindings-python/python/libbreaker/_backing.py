"""Custom state and custom storage."""

import bisect
import os
import threading
import weakref
from typing import Any

from ._events import warn
from ._protocols import CircuitState, FailureStorage


class SafeState:
    """A user's state that never raises: an error is a warning, and reads as closed.

    The native module holds `lock` around each use.
    """

    def __init__(self, state: CircuitState) -> None:
        self.state, self.lock = state, threading.RLock()
        states.add(weakref.ref(self, states.discard))

    def call(self, method: str, *args: object) -> Any:
        try:
            return getattr(self.state, method)(*args)
        except Exception as error:
            warn(f"{method} of the state {type(self.state).__name__}", error)
            return None

    def is_opened(self) -> bool:
        return bool(self.call("is_opened"))

    def check(self) -> tuple[bool, bool]:
        """Whether it is open, and whether it refuses a call."""
        opened = self.is_opened()
        return opened, opened and not self.call("can_perform_health_check")

    def start(self) -> object:
        return self.call("track_request_start")

    def settle(self, outcome: str, token: object, error: BaseException | None) -> None:
        if outcome == "failure":
            self.call("track_request_failure", token, error)
        elif outcome == "ignored" and hasattr(self.state, "track_request_ignored"):
            self.call("track_request_ignored", token)
        else:
            self.call("track_request_success", token)

    def fallback(self, error: BaseException | None) -> None:
        self.call("track_request_fallback", error)

    def reset(self) -> None:
        self.call("reset")

    def summary(self) -> str:
        return str(self.call("get_summary") or "")


# Not a WeakSet, which cannot be copied while another thread adds to it.
states: set[weakref.ref[SafeState]] = set()


def renew_locks() -> None:
    for reference in states.copy():
        if state := reference():
            state.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=renew_locks)


def read_storage(storage: FailureStorage, since: int) -> tuple[list[int], int | None]:
    failures, last = [int(at) for at in storage.all_since(since)], storage.last_failure_time()
    return failures, None if last is None else int(last)


class MemoryStorage:
    """A `FailureStorage` in this process's memory. It keeps as many failures as the largest `failure_count` needs."""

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
