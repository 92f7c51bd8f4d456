"""The rules that the HTTP adapters follow, for a client that has no adapter."""

from . import _native

__all__ = ["breaker_name", "is_failure", "may_retry", "retry_after"]


def is_failure(status: int) -> bool:
    """Whether a response with this status counts against the server."""
    return _native.http_is_failure(status)


def may_retry(method: str, *, has_idempotency_key: bool = False, can_resend_body: bool = True) -> bool:
    """Whether a request may be sent a second time. A body that comes from a file or an iterator cannot be resent."""
    return _native.http_may_retry(method, has_idempotency_key, can_resend_body)


def retry_after(header: str | None) -> float | None:
    """The seconds that a `Retry-After` header asks to wait, or None if it is missing or malformed."""
    # Some clients give bytes that are not UTF-8 as surrogates, which the native module refuses.
    return _native.http_retry_after(header) if header is not None and str.isascii(header) else None


def breaker_name(url: str) -> str:
    """The URL's origin without its credentials, as in `https://api.example.com:8443`."""
    return _native.http_breaker_name(url)
