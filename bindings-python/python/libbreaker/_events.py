"""Listeners and monitors. Nothing that they raise reaches a call."""

import inspect
import traceback
import warnings
from collections.abc import Callable, Iterable
from typing import Any, get_args

from ._errors import ConfigError
from ._values import Event, Kind

Listener = Callable[[Event], object]

# What `warnings` has already shown. Its own record would grow without end on errors that never read the same.
shown: dict[Any, Any] = {}


def warn(culprit: str, error: Exception) -> None:
    """Warns from the line that raised `error`."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    file, line = (trace.tb_frame.f_code.co_filename, trace.tb_lineno) if trace else (__file__, 0)
    text = traceback.format_exception_only(error)[0].strip()  # Copes with a `__str__` that raises.
    if len(shown) > 1000:
        shown.clear()
    try:
        warnings.warn_explicit(f"{culprit} raised {text}", RuntimeWarning, file, line, "libbreaker", shown)
    except RuntimeWarning as warning:  # The filter is "error".
        warnings.showwarning(warning, RuntimeWarning, file, line)


class Listeners:
    """Needs no lock: each change is one operation on a dict, and each reader takes a copy."""

    __slots__ = ("by_kind",)

    def __init__(self, fixed: Iterable[tuple[str, Listener]] = ()) -> None:
        self.by_kind: dict[str, dict[object, Listener]] = {kind: {None: listener} for kind, listener in fixed}

    def add(self, kind: Kind, listener: Listener, changed: Callable[[], None]) -> Callable[[], None]:
        if kind not in get_args(Kind):
            raise ConfigError(f"there is no event {kind!r}; the kinds are {', '.join(get_args(Kind))}")
        if not callable(listener) or inspect.iscoroutinefunction(listener):
            raise TypeError(f"the listener {listener!r} must be a function, and not an async one")
        listeners, key = self.by_kind.setdefault(kind, {}), object()
        listeners[key] = listener
        changed()

        def unsubscribe() -> None:
            listeners.pop(key, None)
            changed()

        return unsubscribe

    def kinds(self) -> list[str]:
        return [kind for kind, listeners in self.by_kind.copy().items() if listeners]

    def emit(self, event: Event) -> None:
        if listeners := self.by_kind.get(event.kind):
            for listener in listeners.copy().values():
                try:
                    listener(event)
                except Exception as error:
                    warn(f"a listener for {event.kind!r} on breaker {event.breaker!r}", error)


def monitor_listeners(monitor: Any) -> list[tuple[str, Listener]]:
    """A listener for each method that the monitor has."""
    relays: dict[str, tuple[str, Listener]] = {
        "log_success": ("success", lambda event: monitor.log_success((event.duration or 0) * 1000)),
        "log_failure": ("failure", lambda event: monitor.log_failure((event.duration or 0) * 1000)),
        "log_opened": ("opened", lambda event: event.previous == "closed" and monitor.log_opened()),
        "log_closed": ("closed", lambda event: monitor.log_closed()),
        "log_error": ("fallback", lambda event: monitor.log_error(event.error)),
    }
    if not (listeners := [relay for method, relay in relays.items() if hasattr(monitor, method)]):
        raise ConfigError(f"monitor: {monitor!r} needs at least one of the methods {', '.join(relays)}")
    return listeners
