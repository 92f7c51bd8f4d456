"""A middleware that sends an aiohttp session's requests through one breaker for each origin.

session = aiohttp.ClientSession(middlewares=[BreakerMiddleware(timeout="2s", retries=2)])
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Unpack

import aiohttp

from ._aiohttp_bodies import client_response, watch
from ._aiohttp_sending import Sending, aiohttp_resends, can_resend, is_total_timeout
from ._errors import CallTimeoutError
from ._forms import coroutine
from ._http import Router
from ._options import Options
from ._registry import Registry

__all__ = ["BreakerMiddleware"]

# The request that has just ended with an error after which aiohttp comes back to send it again.
_dropped: ContextVar[tuple[aiohttp.ClientRequest, Exception] | None] = ContextVar("libbreaker.dropped", default=None)


class _TimeoutError(aiohttp.ServerTimeoutError, CallTimeoutError):
    """Caught by handlers written for aiohttp and by those written for the breaker."""


def _refuse_second_call(request: aiohttp.ClientRequest) -> None:
    """`Sending` has made aiohttp's resend. A second call would count twice, double the retries and hide the error."""
    if dropped := _dropped.get():
        _dropped.set(None)
        earlier, error = dropped
        # aiohttp makes a new request object, which shares only its list of traces with the earlier one.
        if request is not earlier and request._traces is earlier._traces:
            raise error


class BreakerMiddleware:
    """Protects a session's requests, except those that are given `middlewares` of their own without it.

    Its breakers live in `registry`, by default a new one, under the name that `key` gives, by default the origin.
    A fallback gives an `aiohttp.web.Response` or a `ClientResponse`.
    """

    registry: Registry

    def __init__(
        self,
        *,
        registry: Registry | None = None,
        key: Callable[[aiohttp.ClientRequest], str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._router = Router(registry, key, options, lambda message, request: _TimeoutError(message))
        self.registry = self._router.registry

    async def __call__(
        self, request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        _refuse_second_call(request)
        send, delivered = Sending(request, handler), None
        plan = self._router.plan(
            request,
            send.fault,
            watch,
            can_resend=can_resend(request),
            awaits=True,
            may_retry_after=lambda error: not is_total_timeout(error),
        )
        try:
            delivered = await coroutine(plan, send)()
            return client_response(delivered, request)
        except Exception as error:
            if aiohttp_resends(request, error):
                _dropped.set((request, error))
            raise
        finally:
            send.release_all_but(delivered)
