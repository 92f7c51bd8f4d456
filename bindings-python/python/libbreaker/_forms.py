"""The loop that runs a call, for each kind of target: do what the call's step says, and report back."""

import contextlib
import functools
import inspect
import weakref
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Coroutine, Generator, Iterator
from typing import Any

from ._hedging import UNANSWERED, race
from ._native import HEDGED, PROBE, RUN, WAIT, Call, Plan
from ._probes import ProbingAsyncGenerator, ProbingGenerator, probing, probing_async
from ._timing import TIMED_OUT, block, limited, wait


def require_callable(target: Any) -> Callable[..., Any]:
    if not callable(target):
        if inspect.iscoroutine(target):
            target.close()
        raise TypeError(f"the target must be callable, but its type is {type(target).__name__}; pass `lambda: ...`")
    return target  # type: ignore[no-any-return]


def drive(
    call: Call,
    target: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None,
    form_for: Callable[[Any, Call], Callable[..., Any] | None] | None = None,
    block: Callable[[Call], None] = block,
) -> Any:
    """The rest of a sync call. The native module hands it over at the first wait, retry or probe.

    `form_for` sees the target's value, and may give the form that goes on with the call.
    """
    while step := call.step():
        try:
            if step == WAIT:
                block(call)
                continue
            attempt = functools.partial(probing, call.probe(), target) if step == PROBE else target
            with call.limit():
                value = attempt(*args, **(kwargs or {}))
        except BaseException as error:
            call.raised(error)
        else:
            if form_for and (form := form_for(value, call)):
                return form(*args, **(kwargs or {}))
            if call.returned(value):
                return value
            if call.awaits():
                return take_over(call, target, args, kwargs, value)
    value = call.finish(args, kwargs)
    call.answered()
    return value


def take_over(
    call: Call,
    target: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None,
    given: Coroutine[Any, Any, Any] | None = None,
) -> Coroutine[Any, Any, Any]:
    """The rest of a call that began as a sync one. `given` is what its running attempt gave."""

    def attempt(*args: Any, **kwargs: Any) -> Any:
        return given if closer and closer.detach() else resolved(target(*args, **kwargs))

    rest = drive_async(call, attempt, args, kwargs or {})
    # If the rest is cancelled before it starts, the target's coroutine must not warn that it was never awaited.
    closer = None if given is None else weakref.finalize(rest, given.close)
    return rest


async def run_later(
    plan: Plan, target: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any] | None
) -> Any:
    """A call of a function that is known to give coroutines. As with an `async def`, it begins when it is awaited."""
    call = plan.begin_hedged()
    call.make_async()
    return await take_over(call, target, args, kwargs)


async def drive_async(
    call: Call,
    target: Callable[..., Awaitable[Any]],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    wait: Callable[[Call], Awaitable[None]] = wait,
) -> Any:
    while step := call.step():
        try:
            if step == WAIT:
                await wait(call)
                continue
            if step == RUN:
                value = await target(*args, **kwargs)
            elif step == HEDGED:
                if (value := await race(call, target, args, kwargs)) is UNANSWERED:
                    continue
                return value
            else:
                value = await (probing_async if step == PROBE else limited)(call, target, *args, **kwargs)
        except BaseException as error:
            call.raised(error)
        else:
            if value is TIMED_OUT:
                call.timed_out()
            elif call.returned(value):
                return value
    value = call.finish(args, kwargs)
    if call.falls_back():
        value = await resolved(value)
        call.answered()
    return value


def coroutine(plan: Plan, target: Callable[..., Awaitable[Any]]) -> Callable[..., Coroutine[Any, Any, Any]]:
    async def protected(*args: Any, **kwargs: Any) -> Any:
        if (call := plan.admit_without_limit()) is None:
            return await drive_async(plan.begin_hedged(), target, args, kwargs)
        # The fast lane, where a second coroutine would add a third to the cost, and unpacking an empty dict a tenth.
        try:
            value = await (target(*args, **kwargs) if kwargs else target(*args))
        except BaseException as error:
            call.raised(error)
        else:
            if call.returned(value):
                return value
        return await drive_async(call, target, args, kwargs)

    return protected


def run_async(plan: Plan, target: Callable[[], Any]) -> Awaitable[Any]:
    if not callable(target):  # Asked here too, which saves every call a frame.
        require_callable(target)
    return coroutine(plan, lambda: resolved(target()))()


async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


@contextlib.contextmanager
def answering(call: Call) -> Iterator[None]:
    """Around the items of a fallback. It has answered if they end, or if the caller wants no more."""
    try:
        yield
    except GeneratorExit:
        call.answered()
        raise
    call.answered()


def generator(
    begin: Callable[[], Call], target: Callable[..., Generator[Any, Any, Any]]
) -> Callable[..., Generator[Any, Any, Any]]:
    def protected(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        call = begin()
        while step := call.step():
            try:
                if step == WAIT:
                    block(call)
                    continue
                stream = target(*args, **kwargs)
                if step == PROBE:
                    stream = ProbingGenerator(call.probe(), stream)
                with call.limit():
                    item = next(stream)
                call.streaming()
                # `yield from`, which cannot be used on a generator whose first item has been taken.
                while True:
                    try:
                        sent = yield item
                    except GeneratorExit:
                        stream.close()
                        raise
                    except BaseException as thrown:
                        item = stream.throw(thrown)
                    else:
                        item = stream.send(sent)
            except StopIteration as end:
                call.exhausted()
                return end.value
            except BaseException as error:
                call.raised(error)
        items = call.finish(args, kwargs)
        with answering(call):
            return None if items is None else (yield from items)

    return protected


def async_generator(
    begin: Callable[[], Call], target: Callable[..., AsyncGenerator[Any, Any]]
) -> Callable[..., AsyncGenerator[Any, Any]]:
    async def protected(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        call = begin()
        while step := call.step():
            try:
                if step == WAIT:
                    await wait(call)
                    continue
                stream = target(*args, **kwargs)
                if step == PROBE:
                    stream = ProbingAsyncGenerator(call.probe(), stream)
                try:
                    item = await (limited(call, anext, stream) if step != RUN and call.is_limited() else anext(stream))
                    if item is TIMED_OUT:
                        call.timed_out()
                        continue
                    call.streaming()
                    while True:
                        try:
                            sent = yield item
                        except GeneratorExit:
                            raise
                        except BaseException as thrown:
                            item = await stream.athrow(thrown)
                        else:
                            item = await stream.asend(sent)
                finally:
                    # A loop that is shutting down closes every generator at once, this one included.
                    if not stream.ag_running:  # type: ignore[attr-defined]
                        await stream.aclose()
            except StopAsyncIteration:
                call.exhausted()
                return
            except BaseException as error:
                call.raised(error)
        items = await resolved(call.finish(args, kwargs))
        with answering(call):
            if isinstance(items, AsyncIterable):
                async for item in items:
                    yield item
            elif items is not None:
                for item in items:
                    yield item

    return protected
