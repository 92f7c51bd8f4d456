"""Waiting, and the time that an attempt has left. The core says how long; this module only keeps to it.

asyncio is imported where it is needed, because that takes longer than importing all the rest.
"""

import contextlib
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from ._native import Call

TIMED_OUT = object()

current: ContextVar["Limit | None"] = ContextVar("libbreaker.limit", default=None)


def remaining() -> float | None:
    """The seconds that the running target has left, or None if nothing limits it.

    Inside several calls, it is the nearest of their limits.
    """
    limit, times = current.get(), []
    while limit:
        if deadline := limit.deadline:
            times.append(deadline.remaining())
        limit = limit.outer
    return min(times, default=None)


class Limit:
    """Shows an attempt's limit to `remaining` for the length of a `with` block."""

    __slots__ = ("deadline", "outer")

    def __init__(self, call: Call) -> None:
        self.deadline = call.deadline

    def __enter__(self) -> None:
        self.outer = current.get()
        current.set(self)

    def __exit__(self, *_: object) -> None:
        # The garbage collector closes an abandoned coroutine from another context, where there is nothing to undo.
        if current.get() is self:
            current.set(self.outer)
        # A task that the target started has a copy of the context, and must not stay limited by a finished attempt.
        self.deadline = self.outer = None


def block(call: Call) -> None:
    """Waits in this thread. Python's own lock is one that Ctrl-C interrupts and that gevent patches."""
    asleep = threading.Lock()
    asleep.acquire()
    delay = call.watch(asleep.release, blocking=True)
    asleep.acquire(timeout=-1 if delay is None else min(delay, threading.TIMEOUT_MAX))
    call.resume()


def on_this_loop(callback: Callable[[], None]) -> Callable[[], None]:
    import asyncio

    loop = asyncio.get_running_loop()

    def schedule() -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(callback)

    return schedule


async def wait(call: Call) -> None:
    import asyncio

    woken = asyncio.Event()
    delay = call.watch(on_this_loop(woken.set), blocking=False)
    timer = None if delay is None else asyncio.get_running_loop().call_later(delay, woken.set)
    try:
        await woken.wait()
    finally:
        if timer:
            timer.cancel()
    call.resume()


async def limited(call: Call, target: Callable[..., Awaitable[Any]], /, *args: Any, **kwargs: Any) -> Any:
    """The target's value, or TIMED_OUT, whatever the target made of being cancelled."""
    import asyncio

    def expire() -> None:
        if limit.deadline and not scope.expired():
            scope.reschedule(0)

    limit = Limit(call)
    scope = asyncio.timeout(call.watch(on_this_loop(expire), blocking=False))
    try:
        async with scope:
            with limit:
                value = await target(*args, **kwargs)
    except Exception:
        if not scope.expired():
            raise
    return TIMED_OUT if scope.expired() else value
