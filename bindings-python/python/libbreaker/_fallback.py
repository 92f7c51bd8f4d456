"""Calls a fallback with as much as its signature takes."""

from collections.abc import Callable, Mapping
from inspect import CO_VARARGS, CO_VARKEYWORDS, signature
from types import FunctionType, MethodType
from typing import Any, TypeAlias

NO_FALLBACK: Any = ...
"""Stands for a fallback that was not given, since None is a fallback like any other value."""


# The names of the positional and of the keyword-only parameters, and whether there are *args and **kwargs.
Shape: TypeAlias = tuple[tuple[str, ...], tuple[str, ...], object, object]
NOTHING: Shape = ((), (), False, False)


def shape_of(function: Callable[..., Any]) -> Shape:
    # Reading the code object takes a tenth of the time of `inspect.signature`, and an outage runs this on every call.
    if type(function) is FunctionType and not function.__dict__:
        code = function.__code__
        names, count, flags = code.co_varnames, code.co_argcount, code.co_flags
        return names[:count], names[count : count + code.co_kwonlyargcount], flags & CO_VARARGS, flags & CO_VARKEYWORDS
    if type(function) is MethodType:
        positional, keyword_only, any_positional, any_keyword = shape_of(function.__func__)
        return positional[1:], keyword_only, any_positional, any_keyword
    # `fallback=list` asks for an empty list, not for a list made of the error.
    if isinstance(function, type) and function.__module__ == "builtins":
        return NOTHING
    try:
        parameters = signature(function).parameters.values()
    except ValueError:
        return NOTHING
    return (
        tuple(p.name for p in parameters if p.kind < p.VAR_POSITIONAL),
        tuple(p.name for p in parameters if p.kind == p.KEYWORD_ONLY),
        any(p.kind == p.VAR_POSITIONAL for p in parameters),
        any(p.kind == p.VAR_KEYWORD for p in parameters),
    )


def call_fallback(
    fallback: Callable[..., Any], error: BaseException, args: tuple[Any, ...], kwargs: Mapping[str, Any] | None
) -> Any:
    positional, keyword_only, any_positional, any_keyword = shape_of(fallback)
    args = (error, *args)[: None if any_positional else len(positional)]
    kwargs = kwargs and {
        name: value
        for name, value in kwargs.items()
        if name not in positional[: len(args)] and (any_keyword or name in positional or name in keyword_only)
    }
    try:
        return fallback(*args, **kwargs) if kwargs else fallback(*args)
    except Exception as own:
        if own is not error and own.__context__ is None:
            own.__context__ = error
        raise
