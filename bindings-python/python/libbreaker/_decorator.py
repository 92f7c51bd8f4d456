"""Finds out what kind of callable is decorated, and gives it the form for that kind."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from ._forms import async_generator, coroutine, generator, require_callable
from ._native import Function, Plan


def protect(plan: Callable[..., Plan], target: Any) -> Any:
    """Wraps `target` in a callable of its own kind."""
    if isinstance(target, staticmethod | classmethod):
        return type(target)(protect(plan, target.__func__))
    require_callable(target)
    wrapper: Callable[..., Any]
    if is_kind(inspect.iscoroutinefunction, target):
        wrapper = coroutine(plan(awaits=True), target)
    elif is_kind(inspect.isgeneratorfunction, target):
        wrapper = generator(plan(), target)
    elif is_kind(inspect.isasyncgenfunction, target):
        wrapper = async_generator(plan(awaits=True), target)
    else:
        # A Function shows its target's attributes, and a method's `__func__` would be a way around the breaker.
        function = target if inspect.isfunction(target) else lambda *args, **kwargs: target(*args, **kwargs)
        wrapper = Function(plan(), function, wraps_async(target))
    return functools.update_wrapper(wrapper, target)


def layers(target: Any) -> Iterator[Any]:
    """The callable, and those whose value it is sure to give."""
    while isinstance(target, functools.partial) or inspect.ismethod(target):
        yield target
        target = target.func if isinstance(target, functools.partial) else target.__func__
    yield target
    yield type(target).__call__


def is_kind(test: Callable[[Any], bool], target: Callable[..., Any]) -> bool:
    return any(map(test, layers(target)))


def wraps_async(target: Callable[..., Any]) -> bool:
    """Whether there is an `async def` behind its decorators. They may give its coroutine, or run that themselves."""
    is_async = functools.partial(is_kind, inspect.iscoroutinefunction)
    try:
        return any(is_async(inspect.unwrap(layer, stop=is_async)) for layer in layers(target))
    except ValueError:  # A proxy that has every attribute is wrapped without end.
        return False
