"""The transports of `libbreaker.httpx` and `libbreaker.httpx2`, which add their own library's base class and types."""

import functools
import time
from collections.abc import Callable
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, Generic, TypeVar, Unpack, cast

from ._errors import CallTimeoutError
from ._forms import coroutine
from ._http import Fault, Router, pass_on_retry_after, require_response
from ._httpx_blame import blame, explain_text_timeout
from ._httpx_bodies import AsyncUpload, AsyncWatched, Timed, Upload, Watched, watch
from ._httpx_library import Library, other_library, refuse_other_library, stream_class
from ._httpx_limits import limited, shorten
from ._httpx_sending import AsyncSending
from ._native import remaining
from ._options import Options
from ._registry import Registry

Inner = TypeVar("Inner")
Request = TypeVar("Request")
Response = TypeVar("Response")

# The router of the guarded client that is sending, if it will read the whole body. A transport is not told that.
reading_router: ContextVar[Router[Any] | None] = ContextVar("libbreaker.reading_router", default=None)


class Protected(Generic[Inner, Request, Response]):
    registry: Registry
    _httpx: Library
    _timeout_error: type[CallTimeoutError]
    _default_transport: str

    def __init__(
        self,
        transport: Inner | None = None,
        *,
        registry: Registry | None = None,
        key: Callable[[Request], str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        for kind in "BaseTransport", "AsyncBaseTransport":
            refuse_other_library(self._httpx, transport, kind)
        router = Router(registry, key, options, self._timeout_error)
        self._use(transport or getattr(self._httpx, self._default_transport)(), router)

    def _use(self, transport: Any, router: Router[Request]) -> None:
        self._transport, self._router, self.registry = transport, router, router.registry

    def _deliver(self, response: Any, started: float) -> Response:
        httpx = self._httpx
        if not isinstance(response, httpx.Response):
            if other := other_library(httpx, response, "Response"):
                raise TypeError(f"the fallback must give an {httpx.__name__}.Response, but it gave {other}'s")
            require_response(response, f"an {httpx.__name__}.Response")
        elif response.is_closed:
            # httpx does this when a response closes, which is too late for one that an attempt has read.
            response.elapsed = timedelta(seconds=time.perf_counter() - started)
        return cast(Response, response)


class SyncTransport(Protected[Inner, Request, Response]):
    _default_transport = "HTTPTransport"

    def handle_request(self, request: Request) -> Response:
        refuse_other_library(self._httpx, request, "Request")
        return self._send(self._httpx, request)

    def _send(self, httpx: Library, request: Any) -> Response:
        extensions, stream, started = request.extensions, request.stream, time.perf_counter()
        can_resend, reads_body = isinstance(stream, httpx.ByteStream), reading_router.get() is self._router
        fault = Fault()
        held: list[Any] = []

        def send() -> Any:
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
                fault.blame = fault.blame or blame(httpx, error, extensions)
                raise
            if left is not None and not reads_body:
                # The wait for the pool must not shorten the reads that come after the attempt.
                timeouts.update(first_timeouts)
            if reads_body and not response.is_closed:
                if left is not None:
                    shorten(timeouts)
                    response.stream = stream_class(httpx, Timed)(httpx, response.stream)
                try:
                    response.read()
                except httpx.RequestError as error:
                    fault.blame = fault.blame or blame(httpx, error, extensions)
                    pass_on_retry_after(response, error)
                    raise
            return held[0]

        delivered = None
        if not can_resend:
            request.stream = stream_class(httpx, Upload)(stream, fault)
        try:
            watcher = functools.partial(watch, httpx, Watched)
            delivered = self._router.plan(request, fault, watcher, can_resend=can_resend).run(send)
            return self._deliver(delivered, started)
        finally:
            request.extensions = extensions
            # A transport that reads the request leaves the bytes in its place.
            if isinstance(request.stream, Upload):
                request.stream = stream
            if held and held[0] is not delivered:
                held[0].close()

    def close(self) -> None:
        self._transport.close()


class AsyncTransport(Protected[Inner, Request, Response]):
    _default_transport = "AsyncHTTPTransport"

    async def handle_async_request(self, request: Request) -> Response:
        refuse_other_library(self._httpx, request, "Request")
        return await self._send(self._httpx, request)

    async def _send(self, httpx: Library, request: Any) -> Response:
        extensions, stream, started = request.extensions, request.stream, time.perf_counter()
        can_resend = isinstance(stream, httpx.ByteStream)
        send = AsyncSending(httpx, self._transport, request, extensions, reading_router.get() is self._router)
        delivered = None
        if not can_resend:
            request.stream = stream_class(httpx, AsyncUpload)(stream, send.fault)
        try:
            watcher = functools.partial(watch, httpx, AsyncWatched)
            plan = self._router.plan(request, send.fault, watcher, can_resend=can_resend, awaits=True)
            value = await coroutine(plan, send)()
            if send.forks:
                await send.release_forks()
            return self._deliver(delivered := value, started)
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
