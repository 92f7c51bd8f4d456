"""A sync stream that an interceptor gives as a plain generator, as OpenTelemetry's does.

Such a stream has no status, and nothing can end a wait for its next response. grpc's own call beneath it has both.
"""

import contextlib
import functools
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import Any, Self

import grpc

from ._grpc_rpc import cancelled
from ._grpc_statuses import Finished


class Beneath:
    """grpc's own call, which a generator makes only when it is first read."""

    call: Any = Finished()
    is_cancelled = False


_beneath: ContextVar[Beneath | None] = ContextVar("libbreaker.beneath", default=None)


class Noting:
    """A multi-callable of the channel beneath the interceptors, which tells a relay of the call that it makes."""

    def __init__(self, make: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        self._inner = make(*args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call = self._inner(*args, **kwargs)
        if beneath := _beneath.get():
            beneath.call = call
            if beneath.is_cancelled:
                call.cancel()
        return call


class NotingUnaryStream(Noting, grpc.UnaryStreamMultiCallable):  # type: ignore[type-arg]
    pass


class NotingStreamStream(Noting, grpc.StreamStreamMultiCallable):  # type: ignore[type-arg]
    pass


def note_streams_beneath(channel: grpc.Channel) -> None:
    """grpc's intercepted channels and OpenTelemetry's have no public way to the channel that they wrap."""
    last = channel
    while isinstance(wrapped := getattr(last, "_channel", None), grpc.Channel):
        last = wrapped
    for name, kind in ("unary_stream", NotingUnaryStream), ("stream_stream", NotingStreamStream):
        if last is not channel and getattr(make := getattr(last, name), "func", None) is not kind:
            setattr(last, name, functools.partial(kind, make))


def open_stream(multi_callable: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    # A generator that makes its span the current one must end in the context where it began, whoever reads it.
    run, beneath = copy_context().run, Beneath()
    run(_beneath.set, beneath)
    stream = run(multi_callable, *args, **kwargs)
    return stream if hasattr(stream, "cancel") else Relay(iter(stream), run, beneath)


class Relay:
    """Has the responses of the generator, and all else of the call beneath it."""

    def __init__(self, responses: Any, run: Callable[..., Any], beneath: Beneath) -> None:
        self._responses, self._run, self._beneath = responses, run, beneath

    def __getattr__(self, name: str) -> Any:
        return getattr(self._beneath.call, name)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            return self._run(next, self._responses)
        except grpc.RpcError as error:
            if isinstance(error, grpc.Call) and isinstance(error, grpc.Future):
                self._beneath.call.cancel()
                self._beneath.call = error  # The interceptor may have raised another status.
            raise
        except (StopIteration, RuntimeError):
            # `cancel` has closed the generator, or is doing so, which must not pass for a good end.
            if not self._beneath.is_cancelled:
                raise
        return cancelled().given()

    def cancel(self) -> bool:
        self._beneath.is_cancelled = True
        was_running = bool(self._beneath.call.cancel())
        if hasattr(self._responses, "close"):
            with contextlib.suppress(RuntimeError):  # It is being read, and ends with the call's error.
                self._run(self._responses.close)
        return was_running
