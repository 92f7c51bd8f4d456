"""Sends httpx requests through one breaker for each origin.

client = guard(httpx.Client(), timeout="2s", retries=2)
"""

from collections.abc import Callable
from typing import TypeVar, Unpack

import httpx

from ._errors import CallTimeoutError
from ._http import Router
from ._httpx_guard import guard_client
from ._httpx_transports import AsyncTransport, SyncTransport
from ._options import Options
from ._registry import Registry

__all__ = ["AsyncBreakerTransport", "BreakerTransport", "guard"]

_Client = TypeVar("_Client", bound=httpx.Client | httpx.AsyncClient)


class _TimeoutError(httpx.TimeoutException, CallTimeoutError):
    """Caught by handlers written for httpx and by those written for the breaker."""


def guard(
    client: _Client,
    *,
    registry: Registry | None = None,
    key: Callable[[httpx.Request], str] | None = None,
    **options: Unpack[Options],
) -> _Client:
    """Protects all that a `Client` or `AsyncClient` sends, by any mount or proxy, and returns that client.

    Its breakers live in `registry`, by default a new one, under the name that `key` gives, by default the origin.
    """
    router = Router(registry, key, options, _TimeoutError)
    guard_client(httpx, client, router, BreakerTransport, AsyncBreakerTransport)
    return client


class BreakerTransport(SyncTransport[httpx.BaseTransport, httpx.Request, httpx.Response], httpx.BaseTransport):
    """Sends through `transport`, by default a new `httpx.HTTPTransport`. A client's proxies go round it; see `guard`.

    Its breakers live in `registry`, by default a new one, under the name that `key` gives, by default the origin.
    """

    _httpx, _timeout_error = httpx, _TimeoutError


class AsyncBreakerTransport(
    AsyncTransport[httpx.AsyncBaseTransport, httpx.Request, httpx.Response], httpx.AsyncBaseTransport
):
    """`BreakerTransport` for an `httpx.AsyncClient`."""

    _httpx, _timeout_error = httpx, _TimeoutError
