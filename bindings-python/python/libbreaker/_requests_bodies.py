"""The bodies of requests' requests and responses: reading one in time, and noticing one that breaks."""

import contextlib
import functools
import socket
from collections.abc import Callable, Iterator
from typing import Any

import requests
import urllib3
from urllib3 import exceptions

from ._http import Fault, shortened
from ._native import Body, remaining

# What `iter_content` raises for each of urllib3's errors, and so what `ignore` and listeners expect.
_ERRORS: dict[type[Exception], type[requests.RequestException]] = {
    exceptions.ProtocolError: requests.exceptions.ChunkedEncodingError,
    exceptions.DecodeError: requests.exceptions.ContentDecodingError,
    exceptions.ReadTimeoutError: requests.ConnectionError,
    exceptions.SSLError: requests.exceptions.SSLError,
}


class Upload:
    """A file or an iterator as a request's body, whose errors and time are the caller's."""

    def __init__(self, source: Any, fault: Fault) -> None:
        self._source, self._fault = source, fault

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._source, name)
        return functools.partial(self._fault.read_source, value) if name == "read" else value

    def __iter__(self) -> Iterator[Any]:
        chunks, end = iter(self._source), object()
        while (chunk := self._fault.read_source(next, chunks, end)) is not end:
            yield chunk


def read_in_time(response: requests.Response) -> None:
    """Reads the whole body, and gives each read of the socket only the time that the attempt has left.

    requests waits for 10 KiB at a time and its timeout starts again with every byte, so no public layer can do this.
    """
    buffered = getattr(getattr(response.raw, "_original_response", None), "fp", None)
    reader: Any = getattr(buffered, "raw", None)
    if remaining() is None or not isinstance(reader, socket.SocketIO):
        _ = response.content
        return
    connection, read = reader._sock, reader.readinto  # type: ignore[attr-defined]
    # pyOpenSSL's socket does not tell its timeout.
    timeout = connection.gettimeout() if hasattr(connection, "gettimeout") else None

    def readinto(buffer: Any) -> int | None:
        if remaining() == 0:
            raise TimeoutError("the body did not arrive in time")
        connection.settimeout(shortened(timeout))
        return read(buffer)

    vars(reader)["readinto"] = readinto
    try:
        _ = response.content
    finally:
        del reader.readinto


def watch(response: requests.Response, body: Body) -> None:
    raw = response.raw
    if isinstance(raw, urllib3.HTTPResponse) and not raw.closed:
        # Methods set on the object would make a cycle, which keeps a dropped response's socket open.
        if "_breaker_bodies" not in vars(raw):
            raw.__class__ = _watching(type(raw))
        vars(raw).setdefault("_breaker_bodies", []).append(body)


@functools.cache
def _watching(kind: Any) -> Any:
    """A subclass of a urllib3 response that reports a broken body. Its other ways to read use these three."""

    class HTTPResponse(kind):  # type: ignore[misc]
        def read(self, *args: Any, **kwargs: Any) -> Any:
            return _read(self, super().read, *args, **kwargs)

        def read1(self, *args: Any, **kwargs: Any) -> Any:
            return _read(self, super().read1, *args, **kwargs)

        def read_chunked(self, *args: Any, **kwargs: Any) -> Iterator[bytes]:
            with contextlib.closing(super().read_chunked(*args, **kwargs)) as chunks:
                while (chunk := _read(self, next, chunks, None)) is not None:
                    yield chunk

        def shutdown(self) -> None:
            self._breaker_bodies.clear()
            super().shutdown()

    # urllib3 1 lacks these, and callers test for them.
    for name in {"read1", "shutdown"} - set(dir(kind)):
        delattr(HTTPResponse, name)
    return HTTPResponse


def _read(raw: Any, read: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    # To urllib3, a body that the caller has closed looks cut off.
    bodies: list[Body] = [] if raw.closed else raw._breaker_bodies
    for body in bodies:
        body.reading()
    try:
        return read(*args, **kwargs)
    except BaseException as error:
        if (reported := _as_reported(error)) is not None:
            for body in bodies:
                body.broke(reported, isinstance(error, exceptions.ReadTimeoutError))
        raise


def _as_reported(error: BaseException) -> BaseException | None:
    """The error as requests would raise it, or None for a misuse of the response."""
    if not isinstance(error, Exception):
        return error
    kind = next((kind for cause, kind in _ERRORS.items() if isinstance(error, cause)), None)
    return None if kind is None or isinstance(error, exceptions.ResponseNotChunked) else kind(error)
