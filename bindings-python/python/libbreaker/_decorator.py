"""Finds out what kind of callable is decorated, and gives it the form for that kind."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from ._forms import async_generator, coroutine, generator, require_callable
from ._hidden_generators import HiddenGenerator, stream
from ._native import Function, Plan, is_plain

# What these two make wraps a generator function, and never gives a generator.
CONTEXT_MANAGERS = [
    decorate(print).__code__  # type: ignore[arg-type]
    for decorate in (contextlib.contextmanager, contextlib.asynccontextmanager)
]


def protect(plan: Callable[..., Plan], target: Any) -> Any:
    """Wraps `target` in a callable of its own kind."""
    if isinstance(target, staticmethod | classmethod):
        return type(target)(protect(plan, target.__func__))
    require_callable(target)
    wrapper: Callable[..., Any]
    if is_kind(inspect.iscoroutinefunction, target):
        wrapper = coroutine(plan(awaits=True), target)
    elif is_kind(inspect.isgeneratorfunction, target):
        wrapper = generator(plan().begin, target)
    elif is_kind(inspect.isasyncgenfunction, target):
        wrapper = async_generator(plan(awaits=True).begin, target)
    else:
        # A Function shows its target's attributes, and a method's `__func__` would be a way around the breaker.
        function = target if inspect.isfunction(target) else lambda *args, **kwargs: target(*args, **kwargs)
        wrapper = disguised(plan(), function, target)
    return functools.update_wrapper(wrapper, target)


def disguised(plan: Plan, function: Callable[..., Any], target: Callable[..., Any]) -> Callable[..., Any]:
    """The form for a plain `function` that calls `target`, whose decorators may hide its kind."""
    inner = wrapped(target)
    if inner is None or is_plain(inner):
        return Function(plan, function, inner is not None)
    return Function(plan, function, False, HiddenGenerator(plan, function, is_kind(inspect.isasyncgenfunction, inner)))


def run_generator(plan: Plan, target: Callable[[], Any]) -> Any:
    """`execute`, for a target that is not plain."""
    return stream(plan.begin, require_callable(target), is_kind(inspect.isasyncgenfunction, target))()


def layers(target: Any) -> Iterator[Any]:
    """The callable, and those whose value it is sure to give."""
    while isinstance(target, functools.partial) or inspect.ismethod(target):
        yield target
        target = target.func if isinstance(target, functools.partial) else target.__func__
    yield target
    yield type(target).__call__


def is_kind(test: Callable[[Any], bool], target: Callable[..., Any]) -> bool:
    return any(map(test, layers(target)))


def wrapped(target: Callable[..., Any]) -> Any:
    """The `async def` or generator function behind its decorators, or None. They may give its value, or use that up."""
    with contextlib.suppress(ValueError):  # A proxy that has every attribute is wrapped without end.
        for layer in layers(target):
            if hasattr(layer, "__wrapped__") and is_lazy(inner := inspect.unwrap(layer, stop=ends_search)):
                return inner
    return None


def is_lazy(target: Any) -> bool:
    return callable(target) and (not is_plain(target) or is_kind(inspect.iscoroutinefunction, target))


def ends_search(target: Any) -> bool:
    return is_lazy(target) or getattr(target, "__code__", None) in CONTEXT_MANAGERS
