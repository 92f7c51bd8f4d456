"""Wrappers for httpx's streams, which notice a body that breaks. `stream_class` gives each its base class."""

import functools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from typing import Any

from ._http import Fault
from ._httpx_library import Library, stream_class
from ._native import Body, remaining


class Upload:
    """A request's body, whose errors and time are the caller's."""

    def __init__(self, stream: Any, fault: Fault) -> None:
        self._stream, self._fault = stream, fault

    def __iter__(self) -> Iterator[bytes]:
        chunks, end = self._fault.read_source(iter, self._stream), object()
        while (chunk := self._fault.read_source(next, chunks, end)) is not end:
            yield chunk

    def close(self) -> None:
        self._stream.close()


class AsyncUpload:
    """As `Upload`. A timeout that cancels the wait for its next piece is the caller's too."""

    def __init__(self, stream: Any, fault: Fault) -> None:
        self._stream, self._fault = stream, fault

    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._stream)
        while True:
            self._fault.blame, left_before = "ignored", remaining()
            chunk = await anext(chunks, None)
            self._fault.blame = None
            self._fault.end_read(left_before)
            if chunk is None:
                return
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class Timed:
    """A response's body that ends with its attempt's time. httpx's read timeout starts again with every piece."""

    def __init__(self, httpx: Library, stream: Any) -> None:
        self._httpx, self._stream = httpx, stream

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if remaining() == 0:
                raise self._httpx.ReadTimeout("the body did not arrive in time")
            yield chunk

    def close(self) -> None:
        self._stream.close()


class _Watched:
    """A response's body that the caller reads after the call has ended."""

    def __init__(self, httpx: Library, stream: Any, body: Body) -> None:
        self._httpx, self._stream, self._body, self._closed = httpx, stream, body, False

    def _broke(self, error: BaseException) -> None:
        # Closing a response fails the read that another thread or task has begun.
        if not self._closed:
            self._body.broke(error, isinstance(error, self._httpx.TimeoutException))


class Watched(_Watched):
    def __iter__(self) -> Iterator[bytes]:
        chunks = iter(self._stream)
        while True:
            self._body.reading()
            try:
                chunk = next(chunks, None)
            except BaseException as error:
                self._broke(error)
                raise
            if chunk is None:
                return
            yield chunk

    def close(self) -> None:
        self._closed = True
        self._stream.close()


class AsyncWatched(_Watched):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._stream)
        while True:
            self._body.reading()
            try:
                chunk = await anext(chunks, None)
            except BaseException as error:
                self._broke(error)
                raise
            if chunk is None:
                return
            try:
                yield chunk
            except GeneratorExit:
                # httpx2 closes each generator of a body that is left early, and this one must not end that chain.
                if isinstance(chunks, AsyncGenerator) and not getattr(chunks, "ag_running", False):
                    await chunks.aclose()
                raise

    async def aclose(self) -> None:
        self._closed = True
        await self._stream.aclose()


class Decoder:
    """Stands in for a response's decoder, which httpx runs outside the stream."""

    def __init__(self, httpx: Library, response: Any, body: Body) -> None:
        self._httpx, self._body = httpx, body
        self._headers, self._inner = response.headers, vars(response).get("_decoder")

    @functools.cached_property
    def _decoder(self) -> Any:
        # Chosen at the first read, as httpx does, since a hook may correct the headers until then.
        httpx = self._httpx
        return (
            self._inner
            or httpx.Response(200, headers=self._headers, stream=httpx.ByteStream(b""))._get_content_decoder()
        )

    def decode(self, data: bytes) -> Any:
        return self._watched(lambda: self._decoder.decode(data))

    def flush(self) -> Any:
        return self._watched(lambda: self._decoder.flush())

    def _watched(self, step: Callable[[], Any]) -> Any:
        try:
            decoded = step()
        except self._httpx.DecodingError as error:
            self._body.broke(error)
            raise
        # httpx2 decodes only as its pieces are asked for.
        return iter(lambda: self._watched(decoded.__next__), None) if isinstance(decoded, Iterator) else decoded


def watch(httpx: Library, kind: type[Watched | AsyncWatched], response: Any, body: Body) -> None:
    if not response.is_closed:
        response.stream = stream_class(httpx, kind)(httpx, response.stream, body)
        if "content-encoding" in response.headers:
            vars(response)["_decoder"] = Decoder(httpx, response, body)
