"""Waits and timeouts. The core says how long; this module only keeps to it.

asyncio is imported where it is needed, because that takes longer than importing all the rest.
"""

import contextlib
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from ._native import Call, Limit

TIMED_OUT = object()
"""What `limited` gives once it has reported a timeout."""

innermost: ContextVar[Limit | None] = ContextVar("libbreaker.limit", default=None)
# For the native module.
get_innermost, set_innermost = innermost.get, innermost.set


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
    """Awaits the target within its time limit. Once that has passed, whatever it gives is dropped."""
    import asyncio

    def expire() -> None:
        if limit.active and not scope.expired():
            scope.reschedule(0)

    limit = call.limit()
    scope = asyncio.timeout(call.watch(on_this_loop(expire), blocking=False))
    try:
        async with scope:
            with limit:
                value = await target(*args, **kwargs)
    except Exception:
        if not scope.expired():
            raise
    if not scope.expired():
        return value
    call.timed_out()
    return TIMED_OUT
