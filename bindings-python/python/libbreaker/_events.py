"""Keeps listeners and monitors for the native module, which calls them."""

import inspect
import traceback
import warnings
from collections.abc import Callable
from typing import Any, get_args

from ._errors import ConfigError
from ._lock import changing
from ._protocols import Monitor
from ._values import Event, Kind

Listener = Callable[[Event], object]
Listeners = dict[str, dict[object, Listener]]
"""By kind, in the order that they were added. Each has a key of its own, as a function may be added twice."""

# What `warnings` has already shown. Its own record would grow without end on errors that never read the same.
shown: dict[Any, Any] = {}


def warn(culprit: str, error: Exception) -> None:
    """Warns from the line that raised `error`."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    file, line = (trace.tb_frame.f_code.co_filename, trace.tb_lineno) if trace else (__file__, 0)
    text = traceback.format_exception_only(error)[0].strip()  # Copes with a `__str__` that raises.
    warn_at(file, line, f"{culprit} raised {text}")


def warn_at(file: str, line: int, message: str) -> None:
    """Never raises, whatever the filters say."""
    if len(shown) > 1000:
        shown.clear()
    try:
        warnings.warn_explicit(message, RuntimeWarning, file, line, "libbreaker", shown)
    except RuntimeWarning as warning:  # The filter is "error".
        warnings.showwarning(warning, RuntimeWarning, file, line)


def subscribe(
    by_kind: Listeners, kind: Kind, listener: Listener, kinds_changed: Callable[[], None]
) -> Callable[[], None]:
    """Adds a listener, and returns the function that removes it.

    `kinds_changed` may visit every breaker of a registry, so only a kind's first and last listener call it.
    """
    if kind not in get_args(Kind):
        raise ConfigError(f"there is no event {kind!r}; the kinds are {', '.join(get_args(Kind))}")
    if not callable(listener) or inspect.iscoroutinefunction(listener):
        raise TypeError(f"the listener {listener!r} must be a function, and not an async one")
    listeners, key = by_kind.setdefault(kind, {}), object()
    with changing:
        listeners[key] = listener
        if len(listeners) == 1:
            kinds_changed()

    def unsubscribe() -> None:
        with changing:
            # Kept in a variable, so that its finalizer runs after the lock is released.
            removed = listeners.pop(key, None)
            if removed is not None and not listeners:
                kinds_changed()

    return unsubscribe


def kinds_heard(by_kind: Listeners | None) -> list[str]:
    return [kind for kind, listeners in by_kind.copy().items() if listeners] if by_kind else []


def check_monitor(key: str, monitor: object) -> dict[str, object]:
    """The monitor, under the name of each method that is to be called."""
    names = [name for name in vars(Monitor) if not name.startswith("_")]
    if not (methods := {name: getattr(monitor, name) for name in names if hasattr(monitor, name)}):
        raise ConfigError(f"{key}: {monitor!r} needs at least one of the methods {', '.join(names)}")
    # A method that is inherited from `Monitor` does nothing, and so need not slow any call.
    return {name: monitor for name in methods if getattr(methods[name], "__func__", None) is not vars(Monitor)[name]}
