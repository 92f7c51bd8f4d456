"""Runs the attempts of a hedged call side by side, each in a task of its own. No task outlives the call."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING, Any, Self

from ._native import WAIT, Attempt, Call
from ._timing import TIMED_OUT, limited, wait_for

if TYPE_CHECKING:
    from asyncio import Event

UNANSWERED = object()
"""What `race` gives if the call's next step is to wait or to finish."""

MOST_TURNS = 50
"""The turns of the loop after which a loser that never waits is cancelled all the same."""


class Forking(ABC):
    """A target that holds something for its attempt, as an HTTP adapter does. Each attempt of a race gets a fork."""

    @abstractmethod
    async def __call__(self) -> Any: ...

    @abstractmethod
    def fork(self) -> Self: ...

    @abstractmethod
    def adopt(self, fork: Any) -> None:
        """Takes over what a fork holds, as its attempt is about to be reported."""

    @abstractmethod
    async def release(self) -> None:
        """Lets go of what it holds, since the call will not end with that attempt."""


class Runner:
    """One attempt and its task. The task never raises, so asyncio has no lost error to log."""

    began = False
    value: Any = None
    error: BaseException | None = None

    def __init__(
        self, call: Call, attempt: Attempt, target: Callable[..., Awaitable[Any]], args: Any, kwargs: Any
    ) -> None:
        import asyncio

        self.attempt, self.probe, self.original = attempt, call.probe(), target
        self.target = target.fork() if isinstance(target, Forking) else target
        self.task = asyncio.create_task(self.run(args, kwargs))

    async def run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.began = True
        try:
            with self.probe or contextlib.nullcontext():
                if self.attempt.is_limited():
                    self.value = await limited(self.attempt, self.target, *args, **kwargs)
                else:
                    self.value = await self.target(*args, **kwargs)
        except BaseException as error:
            self.error = error

    def cancel_when_waiting(self, turns: int = MOST_TURNS) -> None:
        """Cancels a loser, but not while it only yields to the loop or is about to wake.

        A cancellation at such a moment leaves httpcore's connection in its pool for good, or is swallowed by anyio.
        """
        # asyncio has no public way to ask what a task waits for. anyio reads this too.
        waiter = getattr(self.task, "_fut_waiter", None)
        if self.began and turns and not self.task.done() and (waiter is None or waiter.done()):
            self.task.get_loop().call_soon(self.cancel_when_waiting, turns - 1)
        else:
            self.task.cancel()

    def select(self, call: Call) -> None:
        call.select(self.attempt)
        if isinstance(self.original, Forking):
            self.original.adopt(self.target)

    def report(self, call: Call) -> bool:
        """True if the caller gets its value as it is."""
        self.task.result()  # Raises if something else cancelled the task before it began.
        self.select(call)
        # Taken, since its traceback holds this runner.
        error, self.error = self.error, None
        if error is not None:
            call.raised(error)
        elif self.value is TIMED_OUT:
            call.timed_out()
        else:
            return call.returned(self.value)
        return False


async def race(call: Call, target: Callable[..., Awaitable[Any]], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Follows the call for as long as some attempt is to run, and gives the value that the caller gets."""
    import asyncio

    runners: dict[int, Runner] = {}
    woken, value = asyncio.Event(), UNANSWERED
    try:
        while call.step() not in (0, WAIT):
            if isinstance(target, Forking):
                # An error here belongs to no attempt that is running.
                with contextlib.suppress(Exception):
                    await target.release()
            if (attempt := call.attempt()).number not in runners:
                runners[attempt.number] = Runner(call, attempt, target, args, kwargs)
                runners[attempt.number].task.add_done_callback(lambda _: woken.set())
            if not first_ended(runners.values()):
                woken.clear()
                await wait_for(woken, call.watch_hedges)
            if not (ended := first_ended(runners.values())):
                call.resume()
            elif runners.pop(ended.attempt.number).report(call):
                value = ended.value
    except GeneratorExit:
        # The garbage collector is closing the call, which can await nothing more.
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            cancel(runners.values())
        raise
    except BaseException:
        cancel(runners.values())
        await join(runners.values(), woken)
        if runners:
            # The core judges a cancelled call by its oldest attempt.
            runners[min(runners)].select(call)
        raise
    for loser in runners.values():
        loser.cancel_when_waiting()
    await join(runners.values(), woken)
    return value


def first_ended(runners: Collection[Runner]) -> Runner | None:
    return next((runner for runner in runners if runner.task.done()), None)


def cancel(runners: Collection[Runner]) -> None:
    for runner in runners:
        runner.task.cancel()


async def join(runners: Collection[Runner], woken: "Event") -> None:
    """Waits for the attempts to end, even if the caller is cancelled meanwhile."""
    import asyncio

    interruption: BaseException | None = None
    while not all(runner.task.done() for runner in runners):
        woken.clear()
        try:
            await woken.wait()
        except asyncio.CancelledError as error:
            interruption = error
            cancel(runners)
    for runner in runners:
        if isinstance(runner.error, KeyboardInterrupt | SystemExit):
            interruption = runner.error
        runner.error = None
    if interruption:
        raise interruption
