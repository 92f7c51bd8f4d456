"""The library's errors. The native module makes a rejection without `__init__`, so the defaults are on the class."""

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
    reason: Reason = "open"
    retry_after: float | None = None
    """Seconds until a call may be admitted, where that is known."""
    summary: str = ""
    """The breaker's `summary()` at that moment."""

    def __init__(
        self, message: str = "", *, reason: Reason = "open", retry_after: float | None = None, summary: str = ""
    ) -> None:
        super().__init__(message)
        self.reason, self.retry_after, self.summary = reason, retry_after, summary


class CircuitOpenError(RejectedError):
    """The call was refused because the circuit is open."""

    __module__ = "libbreaker"


class CallTimeoutError(BreakerError, TimeoutError):
    """The call ran out of time."""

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
