"""The library's errors."""

import functools
from typing import Any

from ._native import CallInfo
from ._values import Reason


class BreakerError(Exception):
    """The base of every error that this library makes."""

    __module__ = "libbreaker"
    breaker_info: CallInfo | None = None
    """The call that ended in this error."""


class ConfigError(BreakerError, ValueError):
    """An option or a configuration is wrong. None of it was applied."""

    __module__ = "libbreaker"


class RejectedError(BreakerError):
    """The call was refused, and its target did not run."""

    __module__ = "libbreaker"
    # An open circuit makes one for every call. The native module skips `__init__` and sets only these two, so that it
    # needs no `__dict__`.
    __slots__ = ("breaker_info", "retry_after")
    reason: Reason = "open"
    retry_after: float | None
    """Seconds until a call may be admitted, where that is known."""

    def __init__(
        self, message: str = "", *, reason: Reason = "open", retry_after: float | None = None, summary: str = ""
    ) -> None:
        super().__init__(message)
        self.reason, self.retry_after, self.summary, self.breaker_info = reason, retry_after, summary, None

    @functools.cached_property
    def summary(self) -> str:
        """The breaker's `summary()` at that moment."""
        return str(self)

    def __reduce__(self) -> tuple[object, ...]:
        return (
            type(self),
            self.args,
            vars(self) | {name: getattr(self, name) for name in (*RejectedError.__slots__, "summary")},
        )


class CircuitOpenError(RejectedError):
    """The call was refused because the circuit is open."""

    __module__ = "libbreaker"


class CallTimeoutError(BreakerError, TimeoutError):
    """The call ran out of time."""

    __module__ = "libbreaker"


class InjectedError(BreakerError):
    """The failure that `inject_failure_rate` puts in place of the target."""

    __module__ = "libbreaker"


class FailedResultError(BreakerError):
    """The target returned a value that counts as a failure."""

    __module__ = "libbreaker"
    value: Any = None
    retry_after: float | None = None
    """Seconds that a failed HTTP response asked the caller to wait."""

    def __init__(self, message: str = "", *, value: Any = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.value, self.retry_after = value, retry_after
