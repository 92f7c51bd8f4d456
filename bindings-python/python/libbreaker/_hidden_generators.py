"""A callable that wraps a generator function. It may give that generator, or anything else, as it likes at each call.

So it is always called at once, and only what it gives is put off until the first iteration.
"""

import inspect
from collections.abc import Callable
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from ._forms import async_generator, drive, generator
from ._native import WAIT, Call, Plan
from ._timing import loop_is_running


def is_new_generator(value: object) -> bool:
    """One that its decorator has advanced is ready for `send`, which a generator around it would not be."""
    if type(value) is GeneratorType:
        return inspect.getgeneratorstate(value) == inspect.GEN_CREATED
    return type(value) is AsyncGeneratorType


def starting_with(outcome: Any, target: Callable[..., Any]) -> Callable[..., Any]:
    """The target, whose first attempt has already been made."""
    pending = [outcome]

    def attempt(*args: Any, **kwargs: Any) -> Any:
        if not pending:
            return target(*args, **kwargs)
        if isinstance(pending[0], Exception):
            raise pending.pop()
        return pending.pop()

    return attempt


def stream(begin: Callable[[], Call], target: Callable[..., Any], is_async: bool) -> Callable[..., Any]:
    """The generator form of either kind, for a call that begins as a sync one."""

    def begin_async() -> Call:
        (call := begin()).make_async()
        return call

    return async_generator(begin_async, target) if is_async else generator(begin, target)


class HiddenGenerator:
    """What a `Function` hands its calls to. Once the target has given another value, it hands over only generators."""

    def __init__(self, plan: Plan, target: Callable[..., Any], is_async: bool) -> None:
        self.plan, self.target, self.is_async = plan, target, is_async
        self.gave_generator = self.raised = False

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any:
        attempt, kwargs = self.target, kwargs or {}
        if self.gave_generator and not self.raised:
            # Making a generator runs none of it, so the permit can wait for the first iteration.
            try:
                value = attempt(*args, **kwargs)
            except Exception as error:
                attempt, self.raised = starting_with(error, attempt), True
            else:
                return form(*args, **kwargs) if (form := self.form_for(value)) else value
        call = self.plan.begin()
        # No sync decorator can use up an async generator on a running loop, and a wait would block that loop.
        if call.step() in (0, WAIT) and (self.gave_generator or (self.is_async and loop_is_running())):
            return stream(lambda: call, attempt, self.is_async)(*args, **kwargs)
        return drive(call, attempt, args, kwargs, self.form_for)

    def go_on(self, call: Call, args: tuple[Any, ...], kwargs: dict[str, Any] | None, *given: Any) -> Any:
        """The rest of a sync call, whose running attempt may have `given` a generator."""
        return drive(call, starting_with(given[0], self.target) if given else self.target, args, kwargs, self.form_for)

    def form_for(self, value: Any, call: Call | None = None) -> Callable[..., Any] | None:
        if not is_new_generator(value):
            self.plan.settle_on_values()
            return None
        self.gave_generator, self.is_async, self.raised = True, type(value) is AsyncGeneratorType, False
        begin = self.plan.begin if call is None else lambda: call
        return stream(begin, starting_with(value, self.target), self.is_async)
