"""Transports that send httpx requests through one breaker for each origin.

client = httpx.Client(transport=BreakerTransport(timeout="2s", retries=2))
"""

from collections.abc import Callable
from typing import Unpack, cast

import httpx

from ._errors import CallTimeoutError
from ._forms import coroutine
from ._http import Router, shortened
from ._options import Options
from ._registry import Registry

__all__ = ["AsyncBreakerTransport", "BreakerTransport"]


class _TimeoutError(httpx.TimeoutException, CallTimeoutError):
    """Caught by handlers written for httpx and by those written for the breaker."""


def _can_resend(request: httpx.Request) -> bool:
    return isinstance(request.stream, httpx.ByteStream)


class BreakerTransport(httpx.BaseTransport):
    """Sends through `transport`, by default a new `httpx.HTTPTransport`.

    Its breakers live in `registry`, by default a new one, under the name that `key` gives, by default the origin.
    """

    registry: Registry

    def __init__(
        self,
        transport: httpx.BaseTransport | None = None,
        *,
        registry: Registry | None = None,
        key: Callable[[httpx.Request], str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._router = Router(registry, key, options, _TimeoutError)
        self._transport = transport or httpx.HTTPTransport()
        self.registry = self._router.registry

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        extensions = request.extensions
        held: list[httpx.Response] = []

        def send() -> httpx.Response:
            if held:
                held.pop().close()
            given = extensions.get("timeout", {})
            timeouts = {phase: shortened(given.get(phase)) for phase in ("connect", "read", "write", "pool")}
            request.extensions = {**extensions, "timeout": timeouts}
            held.append(self._transport.handle_request(request))
            return held[0]

        delivered = None
        try:
            delivered = self._router.plan(request, can_resend=_can_resend(request)).run(send)
            return cast(httpx.Response, delivered)
        finally:
            request.extensions = extensions
            if held and held[0] is not delivered:
                held[0].close()

    def close(self) -> None:
        self._transport.close()


class AsyncBreakerTransport(httpx.AsyncBaseTransport):
    """`BreakerTransport` for an `httpx.AsyncClient`."""

    registry: Registry

    def __init__(
        self,
        transport: httpx.AsyncBaseTransport | None = None,
        *,
        registry: Registry | None = None,
        key: Callable[[httpx.Request], str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._router = Router(registry, key, options, _TimeoutError)
        self._transport = transport or httpx.AsyncHTTPTransport()
        self.registry = self._router.registry

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        held: list[httpx.Response] = []

        async def send() -> httpx.Response:
            if held:
                await held.pop().aclose()
            held.append(await self._transport.handle_async_request(request))
            return held[0]

        delivered = None
        try:
            delivered = await coroutine(
                self._router.plan(request, can_resend=_can_resend(request), awaits=True), send
            )()
            return cast(httpx.Response, delivered)
        finally:
            if held and held[0] is not delivered:
                await held[0].aclose()

    async def aclose(self) -> None:
        await self._transport.aclose()
