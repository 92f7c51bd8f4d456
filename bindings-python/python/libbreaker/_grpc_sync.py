"""The calls of a sync gRPC channel. One that must not block its caller has a thread until its attempts have ended."""

import concurrent.futures
import contextlib
import contextvars
import copy
import functools
import threading
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from typing import Any, Self

import grpc

from ._forms import drive
from ._grpc_relay import open_stream
from ._grpc_rpc import Ending, Method, NoMessages, Rpc, cancelled, nearest
from ._grpc_statuses import DeadlineError, Finished
from ._native import Call


class SyncRpc(Rpc):
    is_cancelled = False

    def __init__(self, method: Method, request: Any, timeout: float | None, options: dict[str, Any]) -> None:
        super().__init__(method, request, timeout, options)
        self.woken, self.started = threading.Event(), threading.Event()

    def run(self, call: Call, attempt: Callable[[Call], Any]) -> Ending:
        try:
            return self.answered(call, drive(call, lambda: attempt(call), (), None, block=self.block))
        except Exception as error:
            return self.raised(error)

    def run_into(self, ending: concurrent.futures.Future[Ending], call: Call, attempt: Callable[[Call], Any]) -> None:
        try:
            with contextlib.suppress(CancelledError, concurrent.futures.InvalidStateError):
                ending.set_result(self.run(call, attempt))
        finally:
            # An interruption, as from a listener, must not leave the caller waiting.
            if ending.cancel():
                self.cancel()
            self.started.set()

    def cancel(self) -> None:
        self.is_cancelled = True
        self.woken.set()
        self.started.set()
        self.drop()

    def stop_if_cancelled(self) -> None:
        if self.is_cancelled:
            self.drop()
            raise CancelledError

    def block(self, call: Call) -> None:
        self.woken = woken = threading.Event()
        self.stop_if_cancelled()
        woken.wait(nearest(call.watch(woken.set, blocking=True), self.time_left(), threading.TIMEOUT_MAX))
        self.stop_if_cancelled()
        self.require_time()
        call.resume()

    @contextlib.contextmanager
    def reporting(self) -> Iterator[None]:
        self.stop_if_cancelled()
        self.require_time()
        try:
            yield
        except Exception as error:
            self.stop_if_cancelled()
            self.failed(error)
            raise

    def start(self, how: Any) -> Any:
        self.inner = self.send(how)
        self.started.set()
        self.stop_if_cancelled()
        return self.inner

    def blocking_attempt(self, _: Call) -> Any:
        with self.reporting():
            response, self.inner = self.send(self.method._inner.with_call)
            return response

    def future_attempt(self, _: Call) -> Any:
        with self.reporting():
            return self.start(self.method._inner.future).result()

    def stream_attempt(self, call: Call) -> Any:
        with (
            self.reporting(),
            cancelling_at_limit(call, self.start(functools.partial(open_stream, self.method._inner))),
        ):
            for first in self.inner:
                return first
            raise NoMessages


@contextlib.contextmanager
def cancelling_at_limit(call: Call, stream: Any) -> Iterator[None]:
    """Cancels the stream if the block outlasts the attempt's time, and never once the block has ended."""
    if not call.is_limited():
        yield
        return
    over, deciding = threading.Event(), threading.Lock()
    delay = nearest(call.watch(over.set), threading.TIMEOUT_MAX)

    def expire() -> None:
        over.wait(delay)
        if deciding.acquire(blocking=False):
            stream.cancel()

    threading.Thread(target=expire, name="libbreaker-grpc", daemon=True).start()
    try:
        yield
    finally:
        expired = not deciding.acquire(blocking=False)
        over.set()
        if expired:
            raise DeadlineError("no response arrived in time")


class Future(grpc.Call, grpc.Future):  # type: ignore[type-arg]
    """What the caller has in place of grpc's own call, which may not exist yet and which a retry replaces."""

    def __init__(self, rpc: SyncRpc, attempt: Callable[[Call], Any]) -> None:
        self._rpc, self._ending = rpc, concurrent.futures.Future[Ending]()
        # The thread does not hold this object, so that dropping it cancels the call, as with grpc's own.
        work = (rpc.run_into, self._ending, rpc.begin(awaits=False), attempt)
        threading.Thread(target=contextvars.copy_context().run, args=work, name="libbreaker-grpc", daemon=True).start()

    def __del__(self) -> None:
        self.cancel()

    def _end(self, timeout: float | None = None) -> Ending:
        try:
            return self._ending.result(timeout)
        except concurrent.futures.CancelledError:
            return cancelled()
        except TimeoutError:
            raise grpc.FutureTimeoutError from None

    def cancel(self) -> bool:
        if self._ending.done() or not self._ending.cancel():
            return bool(self._end().call.cancel())
        self._rpc.cancel()
        return True

    def cancelled(self) -> bool:
        return self._ending.done() and self._end().call.cancelled()

    def done(self) -> bool:
        return self._ending.done() and self._end().call.done()

    def running(self) -> bool:
        return not self.done()

    is_active = running

    def result(self, timeout: float | None = None) -> Any:
        if error := self.exception(timeout):
            raise error
        return self._end().value

    def exception(self, timeout: float | None = None) -> Exception | None:
        error = self._end(timeout).error
        if self.cancelled():
            raise grpc.FutureCancelledError
        return error

    def traceback(self, timeout: float | None = None) -> Any:
        return getattr(self.exception(timeout), "__traceback__", None)

    def add_done_callback(self, fn: Callable[[Any], None]) -> None:
        self._ending.add_done_callback(lambda _: self._end().call.add_done_callback(lambda _: fn(self)))

    def add_callback(self, callback: Callable[[], None]) -> bool:
        if active := self.is_active():
            self.add_done_callback(lambda _: callback())
        return active

    def time_remaining(self) -> Any:
        return self._rpc.time_left()

    def initial_metadata(self) -> Any:
        # The caller may hold back its first request until it has this, so it cannot wait for a response.
        self._rpc.started.wait()
        if not self._ending.done() and (inner := self._rpc.inner) is not None:
            metadata = inner.initial_metadata()
            if not inner.done():
                return metadata
        return self._end().call.initial_metadata()

    def trailing_metadata(self) -> Any:
        return self._end().call.trailing_metadata()

    def code(self) -> Any:
        return self._end().call.code()

    def details(self) -> Any:
        return self._end().call.details()


class Stream(Future):
    _first: Iterator[Any] | None = None
    """What comes before any more of grpc's own stream: its first response, or all of a fallback's."""

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        ending = self._end()
        if isinstance(ending.error, NoMessages):
            raise StopIteration
        value, fell_back = ending.given(), isinstance(ending.call, Finished)
        if self._first is None:
            self._first = iter((() if value is None else value) if fell_back else [value])
        for response in self._first:
            return response
        if fell_back:
            raise StopIteration
        try:
            return next(ending.call)
        except grpc.RpcError as error:
            self._rpc.broke(error)
            raise

    def exception(self, timeout: float | None = None) -> Exception | None:
        error = super().exception(timeout)
        return self._end().call.exception(timeout) if isinstance(error, NoMessages | None) else error


class SyncMethod(Method):
    def _rpc(self, blocks: bool, /, *args: Any, **kwargs: Any) -> SyncRpc:
        request, timeout, options = self._arguments(*args, **kwargs)
        if not blocks and not self.streams_requests:
            # grpc has serialized a request when it returns, so its caller is free to change it.
            request = copy.deepcopy(request)
        return SyncRpc(self, request, timeout, options)


class UnaryResponse(SyncMethod):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.with_call(*args, **kwargs)[0]

    def with_call(self, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        rpc = self._rpc(True, *args, **kwargs)
        ending = rpc.run(rpc.begin(awaits=False), rpc.blocking_attempt)
        return ending.given(), ending.call

    def future(self, *args: Any, **kwargs: Any) -> Any:
        rpc = self._rpc(False, *args, **kwargs)
        return Future(rpc, rpc.future_attempt)


class StreamResponse(SyncMethod):
    streams_responses = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        rpc = self._rpc(False, *args, **kwargs)
        return Stream(rpc, rpc.stream_attempt)


class UnaryUnary(UnaryResponse, grpc.UnaryUnaryMultiCallable):  # type: ignore[type-arg]
    pass


class UnaryStream(StreamResponse, grpc.UnaryStreamMultiCallable):  # type: ignore[type-arg]
    pass


class StreamUnary(UnaryResponse, grpc.StreamUnaryMultiCallable):  # type: ignore[type-arg]
    streams_requests = True


class StreamStream(StreamResponse, grpc.StreamStreamMultiCallable):  # type: ignore[type-arg]
    streams_requests = True


KINDS: dict[str, type[Method]] = {
    "unary_unary": UnaryUnary,
    "unary_stream": UnaryStream,
    "stream_unary": StreamUnary,
    "stream_stream": StreamStream,
}
