"""Stand-ins for aiohttp's bodies, which notice one that breaks, and the response that a fallback gives."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Any, cast

import aiohttp
from aiohttp import StreamReader, web
from aiohttp.client_proto import ResponseHandler

from ._http import Fault
from ._native import Body, remaining


class StandIn:
    """Passes for the real object, with `isinstance` too. aiohttp's classes have slots, so they cannot be patched."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)


class Upload(StandIn):
    """A request's body. Its errors and its time are the caller's, except while it writes to the connection."""

    _in_source = _source_failed = False
    _left_before: float | None = None

    def __init__(self, payload: object, fault: Fault) -> None:
        super().__init__(payload)
        self._fault = fault

    def explains(self, error: BaseException) -> bool:
        # aiohttp sends the body in a task of its own, so the server can fail during a wait for the source.
        return self._source_failed or (self._in_source and not isinstance(error, aiohttp.ClientError))

    async def write_with_length(self, writer: Any, length: int | None) -> None:
        watched: Any = StandIn(writer)
        watched.write = functools.partial(self._write, writer)
        self._enter_source()
        try:
            await self._real.write_with_length(watched, length)
        except Exception:
            self._source_failed = self._in_source
            raise
        self._leave_source()

    async def _write(self, writer: Any, chunk: Any, **options: Any) -> None:
        memoryview(chunk)  # Refuses what is not bytes while that is still the source's fault.
        self._leave_source()
        await writer.write(chunk, **options)
        self._enter_source()

    def _enter_source(self) -> None:
        self._in_source, self._left_before = True, remaining()

    def _leave_source(self) -> None:
        self._in_source = False
        self._fault.end_read(self._left_before)


class Content(StandIn):
    """A response's body, which the caller reads after the call has ended."""

    # These read by way of the methods below.
    __aiter__, iter_any = StreamReader.__aiter__, StreamReader.iter_any
    iter_chunked, iter_chunks = StreamReader.iter_chunked, StreamReader.iter_chunks

    def __init__(self, reader: StreamReader, body: Body) -> None:
        super().__init__(reader)
        self._body = body

    def __getattr__(self, name: str) -> Any:
        real = getattr(self._real, name)
        reads = name in ("readany", "readchunk", "readexactly", "readline", "readuntil", "wait_eof")
        return functools.partial(self._watched, real) if reads else real

    async def read(self, n: int = -1) -> Any:
        # A whole body is read piece by piece, so that a long one is not taken for one that has stalled.
        return await self._watched(StreamReader.read, self if n < 0 else self._real, n)

    async def _watched(self, read: Callable[..., Awaitable[Any]], /, *args: Any, **kwargs: Any) -> Any:
        self._body.reading()
        try:
            return await read(*args, **kwargs)
        except BaseException as error:
            if self._is_broken(error):
                self._body.broke(error, isinstance(error, TimeoutError))
            raise

    def _is_broken(self, error: BaseException) -> bool:
        if isinstance(error, TimeoutError | asyncio.CancelledError):
            return not self._real.is_eof()
        # The plain class means that the caller has closed the response.
        return error is self._real.exception() and type(error) is not aiohttp.ClientConnectionError


def watch(response: aiohttp.ClientResponse, body: Body) -> None:
    if not response.content.is_eof():
        response.content = cast(StreamReader, Content(response.content, body))


class FallbackResponse(aiohttp.ClientResponse):
    """A response with no connection. aiohttp's own constructor is private, and changes between its versions."""

    def __init__(self, request: aiohttp.ClientRequest, given: web.Response, body: bytes) -> None:
        self.method, self.version = request.method, request.version
        self.status, self.reason = given.status, given.reason
        self._url, self._real_url, self._request_info = request.url, request.original_url, request.request_info
        self._headers = cast(Any, given.headers.copy())
        self._raw_headers = tuple((name.encode(), value.encode()) for name, value in given.headers.items())
        self._cache, self._traces, self._loop = {}, [], asyncio.get_running_loop()
        self.content = StreamReader(ResponseHandler(self._loop), len(body) + 1, loop=self._loop)
        self.content.feed_data(body)
        self.content.feed_eof()


def client_response(value: object, request: aiohttp.ClientRequest) -> aiohttp.ClientResponse:
    """What a call gave, which only a fallback can make anything but a `ClientResponse`."""
    if isinstance(value, aiohttp.ClientResponse):
        return value
    if isinstance(value, web.Response) and isinstance(value.body, bytes | bytearray | None):
        return FallbackResponse(request, value, bytes(value.body or b""))
    raise TypeError(
        "the fallback must give an aiohttp.ClientResponse, or an aiohttp.web.Response with `text` or a `body` of "
        f"bytes, but it gave a value of type {type(value).__name__}"
    )
