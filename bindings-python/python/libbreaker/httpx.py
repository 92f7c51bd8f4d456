"""Sends httpx requests through one breaker for each origin.

client = guard(httpx.Client(), timeout="2s", retries=2)
"""

import contextlib
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, Self, TypeVar, Unpack, cast

import httpx

from ._errors import CallTimeoutError, ConfigError
from ._forms import coroutine
from ._http import Blame, Fault, Router, pass_on_retry_after, passed_through, require_response
from ._httpx_bodies import AsyncUpload, Timed, Upload, watch, watch_async
from ._httpx_limits import limited, limited_async, shorten
from ._native import remaining
from ._options import Options
from ._registry import Registry

__all__ = ["AsyncBreakerTransport", "BreakerTransport", "guard"]

_Client = TypeVar("_Client", bound=httpx.Client | httpx.AsyncClient)

# The router of the guarded client that is sending, if it will read the whole body. A transport is not told that.
_reads_body: ContextVar[Router[httpx.Request] | None] = ContextVar("libbreaker.reads_body", default=None)

_ERRORS_BY_PHASE = {
    "connect": (httpx.ConnectError, httpx.ConnectTimeout),
    "read": (httpx.ReadError, httpx.ReadTimeout),
    "write": (httpx.WriteError, httpx.WriteTimeout),
}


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


def _had_no_time(error: BaseException, extensions: Mapping[str, Any]) -> bool:
    """Whether the caller's timeout for the step that failed was 0, which no server can meet."""
    for phase, errors in _ERRORS_BY_PHASE.items():
        if isinstance(error, errors):
            timeout = extensions.get("timeout", {}).get(phase)
            return isinstance(timeout, int | float) and timeout <= 0
    return False


def _explain_text_timeout(error: BaseException, extensions: Mapping[str, Any]) -> None:
    """httpx passes a timeout on unchecked, and the error that comes of text does not name it."""
    text = next((each for each in extensions.get("timeout", {}).values() if isinstance(each, str)), None)
    if isinstance(error, TypeError) and text is not None:
        error.add_note(f"httpx's own timeout must be a number of seconds, but it is {text!r}")


def _blame(error: BaseException, extensions: Mapping[str, Any]) -> Blame:
    # The breaker's timeout reaches an async request as a cancellation, so only its place tells of a full pool.
    if isinstance(error, httpx.PoolTimeout) or passed_through(error, "httpcore", "wait_for_connection"):
        return "refused"
    if isinstance(error, httpx.LocalProtocolError | httpx.UnsupportedProtocol | httpx.InvalidURL | httpx.StreamError):
        return "ignored"
    if _had_no_time(error, extensions):
        return "ignored"
    # httpx does not translate these: a body that disagrees with Content-Length or is not bytes, and a bad host name.
    if type(error).__name__ == "LocalProtocolError":
        return "ignored"
    unsendable = isinstance(error, ValueError | TypeError) and not isinstance(error, OSError)
    return "ignored" if unsendable and passed_through(error, "httpcore") else None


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
                _explain_text_timeout(error, extensions)
                fault.blame = fault.blame or _blame(error, extensions)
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
                    fault.blame = fault.blame or _blame(error, extensions)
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
        can_resend, reads_body = isinstance(stream, httpx.ByteStream), _reads_body.get() is self._router
        fault = Fault()
        held: list[httpx.Response] = []

        async def send() -> httpx.Response:
            fault.clear()
            if held:
                await held.pop().aclose()
            if (left := remaining()) is not None:
                request.extensions = limited_async(extensions, left, fault)
            try:
                held.append(response := await self._transport.handle_async_request(request))
            except BaseException as error:
                _explain_text_timeout(error, extensions)
                fault.blame = fault.blame or _blame(error, extensions)
                # The pool offers a free connection to all who wait, and those who lose wait again for its locks.
                if left is not None and passed_through(error, "httpcore"):
                    fault.end_wait(left)
                raise
            if reads_body:
                try:
                    await response.aread()
                except httpx.RequestError as error:
                    fault.blame = fault.blame or _blame(error, extensions)
                    pass_on_retry_after(response, error)
                    raise
            return held[0]

        delivered = None
        if not can_resend:
            request.stream = AsyncUpload(cast(httpx.AsyncByteStream, stream), fault)
        try:
            plan = self._router.plan(request, fault, watch_async, can_resend=can_resend, awaits=True)
            delivered = await coroutine(plan, send)()
            _set_elapsed(delivered, started)
            return cast(httpx.Response, require_response(delivered, "an httpx.Response"))
        finally:
            request.extensions = extensions
            if isinstance(request.stream, AsyncUpload):
                request.stream = stream
            if held and held[0] is not delivered:
                await held[0].aclose()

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
