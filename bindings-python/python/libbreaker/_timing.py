"""Waits and timeouts. The core says how long; this module only keeps to it.

asyncio is imported where it is needed, because that takes longer than importing all the rest.
"""

import contextlib
import os
import sys
import threading
from collections.abc import Awaitable, Callable
from contextvars import Context, ContextVar
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ._native import Attempt, Call, Checks, Limit, stop_checks

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Event

TIMED_OUT = object()
"""What `limited` gives for an attempt that ran out of time."""

innermost: ContextVar[Limit | None] = ContextVar("libbreaker.limit", default=None)
# For the native module.
get_innermost, set_innermost = innermost.get, innermost.set

checks_by_loop: WeakKeyDictionary["AbstractEventLoop", Checks] = WeakKeyDictionary()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=stop_checks)


def block(call: Call) -> None:
    """Waits in this thread. Python's own lock is one that Ctrl-C interrupts and that gevent patches."""
    asleep = threading.Lock()
    asleep.acquire()
    delay = call.watch(asleep.release, blocking=True)
    asleep.acquire(timeout=-1 if delay is None else min(delay, threading.TIMEOUT_MAX))
    call.resume()


def loop_is_running() -> bool:
    return "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop() is not None


def call_soon(loop: "AbstractEventLoop", callback: Callable[[], None]) -> None:
    with contextlib.suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(callback)


def check_later(checks: Checks, delay: float) -> None:
    import asyncio

    # The checks outlive the call that began them, and must not keep its context.
    asyncio.get_running_loop().call_later(delay, checks.on_timer, context=Context())


async def wait(call: Call) -> None:
    import asyncio

    await wait_for(asyncio.Event(), call.watch)
    call.resume()


async def wait_for(woken: "Event", watch: Callable[[Callable[[], object]], float | None]) -> None:
    """Waits until `woken` is set, or what `watch` watches is over."""
    import asyncio

    loop = asyncio.get_running_loop()
    delay = watch(lambda: call_soon(loop, woken.set))
    timer = None if delay is None else loop.call_later(delay, woken.set)
    try:
        await woken.wait()
    finally:
        if timer:
            timer.cancel()


async def limited(call: Call | Attempt, target: Callable[..., Awaitable[Any]], /, *args: Any, **kwargs: Any) -> Any:
    """Awaits the target within its time limit. Once that has passed, whatever it gives is dropped."""
    import asyncio

    def expire() -> None:
        if limit.active and not scope.expired():
            scope.reschedule(0)

    async def attempt() -> Any:
        with limit:
            return await target(*args, **kwargs)

    loop, limit = asyncio.get_running_loop(), call.limit()
    checks = checks_by_loop.get(loop) or checks_by_loop.setdefault(loop, Checks())
    delay = call.watch(lambda: call_soon(loop, expire))
    # `asyncio.timeout` would look the loop up again, which costs a system call.
    scope = asyncio.Timeout(None if delay is None else loop.time() + delay)
    try:
        async with scope:
            value = await call.watched(attempt(), checks)
    except Exception:
        if not scope.expired():
            raise
    return TIMED_OUT if scope.expired() else value
