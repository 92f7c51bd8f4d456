"""Tells the httpx errors that are the caller's from those that are the dependency's."""

from collections.abc import Mapping
from typing import Any

from ._http import Blame, passed_through
from ._httpx_library import Library, core_of


def had_no_time(httpx: Library, error: BaseException, extensions: Mapping[str, Any]) -> bool:
    """Whether the caller's timeout for the step that failed was 0, which no server can meet."""
    errors_by_phase = {
        "connect": (httpx.ConnectError, httpx.ConnectTimeout),
        "read": (httpx.ReadError, httpx.ReadTimeout),
        "write": (httpx.WriteError, httpx.WriteTimeout),
    }
    for phase, errors in errors_by_phase.items():
        if isinstance(error, errors):
            timeout = extensions.get("timeout", {}).get(phase)
            return isinstance(timeout, int | float) and timeout <= 0
    return False


def explain_text_timeout(error: BaseException, extensions: Mapping[str, Any]) -> None:
    """httpx passes a timeout on unchecked, and the error that comes of text does not name it."""
    text = next((each for each in extensions.get("timeout", {}).values() if isinstance(each, str)), None)
    if isinstance(error, TypeError) and text is not None:
        error.add_note(f"httpx's own timeout must be a number of seconds, but it is {text!r}")


def blame(httpx: Library, error: BaseException, extensions: Mapping[str, Any]) -> Blame:
    # The breaker's timeout reaches an async request as a cancellation, so only its place tells of a full pool.
    if isinstance(error, httpx.PoolTimeout) or passed_through(error, core_of(httpx), "wait_for_connection"):
        return "refused"
    if isinstance(error, httpx.LocalProtocolError | httpx.UnsupportedProtocol | httpx.InvalidURL | httpx.StreamError):
        return "ignored"
    if had_no_time(httpx, error, extensions):
        return "ignored"
    # httpx does not translate these: a body that disagrees with Content-Length or is not bytes, and a bad host name.
    if type(error).__name__ == "LocalProtocolError":
        return "ignored"
    unsendable = isinstance(error, ValueError | TypeError) and not isinstance(error, OSError)
    return "ignored" if unsendable and passed_through(error, core_of(httpx)) else None
