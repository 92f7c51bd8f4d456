"""Calls a fallback with as much as its signature takes."""

import inspect
import sys
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, NamedTuple

NO_FALLBACK: Any = ...
"""Stands for a fallback that was not given, since None is a fallback like any other value."""


class Shape(NamedTuple):
    positional: tuple[str, ...] = ()
    keyword_only: tuple[str, ...] = ()
    any_positional: bool = False
    any_keyword: bool = False


def shape_of(function: Callable[..., Any]) -> Shape:
    # Reading the code object takes a tenth of the time of `inspect.signature`, and an outage runs this on every call.
    if type(function) is FunctionType and not function.__dict__:
        code = function.__code__
        names, count, flags = code.co_varnames, code.co_argcount, code.co_flags
        keyword_only = names[count : count + code.co_kwonlyargcount]
        return Shape(
            names[:count], keyword_only, bool(flags & inspect.CO_VARARGS), bool(flags & inspect.CO_VARKEYWORDS)
        )
    # `fallback=list` asks for an empty list, not for a list made of the error.
    if isinstance(function, type) and function.__module__ == "builtins":
        return Shape()
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return Shape()
    return Shape(
        tuple(p.name for p in parameters if p.kind < p.VAR_POSITIONAL),
        tuple(p.name for p in parameters if p.kind == p.KEYWORD_ONLY),
        any(p.kind == p.VAR_POSITIONAL for p in parameters),
        any(p.kind == p.VAR_KEYWORD for p in parameters),
    )


def call_fallback(
    fallback: Callable[..., Any], error: BaseException, args: tuple[Any, ...], kwargs: Mapping[str, Any] | None
) -> Any:
    positional, keyword_only, any_positional, any_keyword = shape_of(fallback)
    args = (error, *args)[: sys.maxsize if any_positional else len(positional)]
    kwargs = kwargs and {
        name: value
        for name, value in kwargs.items()
        if name not in positional[: len(args)] and (any_keyword or name in positional or name in keyword_only)
    }
    try:
        return fallback(*args, **(kwargs or {}))
    except Exception as own:
        if own is not error and own.__context__ is None:
            own.__context__ = error
        raise
