"""Sends httpx requests through one breaker for each origin.

client = guard(httpx.Client(), timeout="2s", retries=2)
"""

import contextlib
import time
from collections.abc import Callable
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, Self, TypeVar, Unpack, cast

import httpx

from ._errors import CallTimeoutError, ConfigError
from ._forms import coroutine
from ._http import Fault, Router, pass_on_retry_after, require_response
from ._httpx_blame import blame, explain_text_timeout
from ._httpx_bodies import AsyncUpload, Timed, Upload, watch, watch_async
from ._httpx_limits import limited, shorten
from ._httpx_sending import AsyncSending
from ._native import remaining
from ._options import Options
from ._registry import Registry

__all__ = ["AsyncBreakerTransport", "BreakerTransport", "guard"]

_Client = TypeVar("_Client", bound=httpx.Client | httpx.AsyncClient)

# The router of the guarded client that is sending, if it will read the whole body. A transport is not told that.
_reads_body: ContextVar[Router[httpx.Request] | None] = ContextVar("libbreaker.reads_body", default=None)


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
    if not isinstance(client, httpx.Client | httpx.AsyncClient):
        raise TypeError(f"guard takes an httpx.Client or AsyncClient, but got a {type(client).__name__}")
    # httpx has no public way to reach the transports that it makes for proxies.
    inside: Any = client
    if any(isinstance(each, _Protected) for each in (inside._transport, *inside._mounts.values())):
        raise ConfigError("the client already has a breaker; guard it once, and give it no BreakerTransport")
    router = Router(registry, key, options, _TimeoutError)
    kind = _AsyncGuarded if isinstance(client, httpx.AsyncClient) else _Guarded
    inside._transport = kind(inside._transport, router)
    inside._mounts = {url: None if mount is None else kind(mount, router) for url, mount in inside._mounts.items()}
    inside.send = _telling_send(client, router)
    return client


def _telling_send(client: httpx.Client | httpx.AsyncClient, router: Router[httpx.Request]) -> Callable[..., Any]:
    """The client's `send`, which also tells its transports whether the body is theirs to read."""
    own = vars(client).get("send")

    def original(*args: Any, **kwargs: Any) -> Any:
        # Looked up each time, as tracers and mocks patch the class.
        return own(*args, **kwargs) if own else cast(Any, type(client)).send(client, *args, **kwargs)

    def send(*args: Any, **kwargs: Any) -> Any:
        token = _reads_body.set(None if kwargs.get("stream") else router)
        try:
            return original(*args, **kwargs)
        finally:
            _reads_body.reset(token)

    async def send_async(*args: Any, **kwargs: Any) -> Any:
        token = _reads_body.set(None if kwargs.get("stream") else router)
        try:
            return await original(*args, **kwargs)
        finally:
            # The garbage collector closes a coroutine from another context, which has nothing to undo.
            with contextlib.suppress(ValueError):
                _reads_body.reset(token)

    return send_async if isinstance(client, httpx.AsyncClient) else send


def _set_elapsed(response: Any, started: float) -> None:
    """httpx does this when a response closes, which is too late for one that an attempt has read."""
    if isinstance(response, httpx.Response) and response.is_closed:
        response.elapsed = timedelta(seconds=time.perf_counter() - started)


class _Protected:
    registry: Registry

    def _use(self, transport: Any, router: Router[httpx.Request]) -> None:
        self._transport, self._router, self.registry = transport, router, router.registry


class BreakerTransport(_Protected, httpx.BaseTransport):
    """Sends through `transport`, by default a new `httpx.HTTPTransport`. A client's proxies go round it; see `guard`.

    Its breakers live in `registry`, by default a new one, under the name that `key` gives, by default the origin.
    """

    def __init__(
        self,
        transport: httpx.BaseTransport | None = None,
        *,
        registry: Registry | None = None,
        key: Callable[[httpx.Request], str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        router = Router(registry, key, options, _TimeoutError)
        self._use(transport or httpx.HTTPTransport(), router)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        extensions, stream, started = request.extensions, request.stream, time.perf_counter()
        can_resend, reads_body = isinstance(stream, httpx.ByteStream), _reads_body.get() is self._router
        fault = Fault()
        held: list[httpx.Response] = []

        def send() -> httpx.Response:
            fault.clear()
            if held:
                held.pop().close()
            if (left := remaining()) is not None:
                request.extensions = limited(extensions, left, fault)
                timeouts = request.extensions["timeout"]
                first_timeouts = dict(timeouts)
            try:
                held.append(response := self._transport.handle_request(request))
            except Exception as error:
                explain_text_timeout(error, extensions)
                fault.blame = fault.blame or blame(error, extensions)
                raise
            if left is not None and not reads_body:
                # The wait for the pool must not shorten the reads that come after the attempt.
                timeouts.update(first_timeouts)
            if reads_body and not response.is_closed:
                if left is not None:
                    shorten(timeouts)
                    response.stream = Timed(response.stream)
                try:
                    response.read()
                except httpx.RequestError as error:
                    fault.blame = fault.blame or blame(error, extensions)
                    pass_on_retry_after(response, error)
                    raise
            return held[0]

        delivered = None
        if not can_resend:
            request.stream = Upload(cast(httpx.SyncByteStream, stream), fault)
        try:
            delivered = self._router.plan(request, fault, watch, can_resend=can_resend).run(send)
            _set_elapsed(delivered, started)
            return cast(httpx.Response, require_response(delivered, "an httpx.Response"))
        finally:
            request.extensions = extensions
            # A transport that reads the request leaves the bytes in its place.
            if isinstance(request.stream, Upload):
                request.stream = stream
            if held and held[0] is not delivered:
                held[0].close()

    def close(self) -> None:
        self._transport.close()


class AsyncBreakerTransport(_Protected, httpx.AsyncBaseTransport):
    """`BreakerTransport` for an `httpx.AsyncClient`."""

    def __init__(
        self,
        transport: httpx.AsyncBaseTransport | None = None,
        *,
        registry: Registry | None = None,
        key: Callable[[httpx.Request], str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        router = Router(registry, key, options, _TimeoutError)
        self._use(transport or httpx.AsyncHTTPTransport(), router)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        extensions, stream, started = request.extensions, request.stream, time.perf_counter()
        can_resend = isinstance(stream, httpx.ByteStream)
        send = AsyncSending(self._transport, request, extensions, _reads_body.get() is self._router)
        delivered = None
        if not can_resend:
            request.stream = AsyncUpload(cast(httpx.AsyncByteStream, stream), send.fault)
        try:
            plan = self._router.plan(request, send.fault, watch_async, can_resend=can_resend, awaits=True)
            value = await coroutine(plan, send)()
            if send.forks:
                await send.release_forks()
            _set_elapsed(delivered := value, started)
            return cast(httpx.Response, require_response(delivered, "an httpx.Response"))
        finally:
            request.extensions = extensions
            if isinstance(request.stream, AsyncUpload):
                request.stream = stream
            try:
                if send.forks:
                    await send.release_forks()
            finally:
                if send.response is not delivered:
                    await send.release()

    async def aclose(self) -> None:
        await self._transport.aclose()


class _Guarded(BreakerTransport):
    """One of a guarded client's transports, which `with client` goes on entering and exiting."""

    def __init__(self, transport: httpx.BaseTransport, router: Router[httpx.Request]) -> None:
        self._use(transport, router)

    def __enter__(self) -> Self:
        self._transport.__enter__()
        return self

    def __exit__(self, *details: Any) -> None:
        self._transport.__exit__(*details)


class _AsyncGuarded(AsyncBreakerTransport):
    def __init__(self, transport: httpx.AsyncBaseTransport, router: Router[httpx.Request]) -> None:
        self._use(transport, router)

    async def __aenter__(self) -> Self:
        await self._transport.__aenter__()
        return self

    async def __aexit__(self, *details: Any) -> None:
        await self._transport.__aexit__(*details)
