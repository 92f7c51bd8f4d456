"""Puts what a breaker does to a call on that call's span. The JavaScript package gives the same names."""

import re
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from opentelemetry.trace import get_current_span

from ._breaker import Breaker
from ._errors import CallTimeoutError
from ._registry import Registry, default_registry
from ._values import Event, Kind

KINDS: tuple[Kind, ...] = ("rejected", "retry", "hedge", "failure", "ignored", "fallback")
# A name or a command may be a URL.
CREDENTIALS = re.compile(r"//[^/?#]*@")

# A breaker and its registry may both be traced, and hear the same event.
recorded: WeakValueDictionary[int, Event] = WeakValueDictionary()


def describe(event: Event) -> tuple[str, dict[str, Any], BaseException | None] | None:
    """The name, the attributes and the error of the span's event, if it gets one."""
    match event.kind, event.error:
        case "rejected", _:
            return (
                "rejected",
                {"reason": event.reason, "dry_run": event.dry_run, "retry_after": event.retry_after},
                None,
            )
        case "retry", error:
            return "retry", {"attempt": event.attempt, "delay": event.delay}, error
        case "hedge", _:
            return "hedge", {"attempt": event.attempt}, None
        case "fallback", error:
            return "fallback", {}, error
        # The garbage collector closes a forgotten call in the middle of some other span.
        case "failure", error if event.timed_out and not isinstance(error, GeneratorExit | None):
            return "timeout", {"duration": event.duration, "counted": True}, None
        # The caller has its timeout all the same. That of a breaker inside the target is on the span already.
        case "ignored", CallTimeoutError(breaker_info=info) if not info or (info.breaker, info.status) == (
            event.breaker,
            "timed_out",
        ):
            return "timeout", {"duration": event.duration, "counted": False}, None
    return None


def record(event: Event) -> None:
    span = get_current_span()
    if not span.is_recording() or id(event) in recorded or not (described := describe(event)):
        return
    recorded[id(event)] = event
    name, fields, error = described
    attributes = {
        f"breaker.{key}": CREDENTIALS.sub("//", value) if isinstance(value, str) else value
        for key, value in {
            "name": event.breaker,
            "command": event.command,
            "bulkhead": event.bulkhead,
            **fields,
        }.items()
        if value is not None
    }
    if error is not None:
        attributes["error.type"] = type(error).__name__
    span.add_event(f"breaker.{name}", attributes)


def trace_events(source: Registry | Breaker = default_registry) -> Callable[[], None]:
    """Adds rejections, retries, hedges, timeouts and fallbacks as events to the span in which each call was made.

    Returns the function that stops it.
    """
    if not isinstance(source, Registry | Breaker):
        raise TypeError(f"trace_events takes a Breaker or a Registry, not {type(source).__name__}")
    stops = [source.on(kind, record) for kind in KINDS]

    def stop() -> None:
        for unsubscribe in stops:
            unsubscribe()

    return stop
