"""The calls of a grpc.aio channel. Each has a task until its attempts have ended."""

import asyncio
import contextlib
from collections.abc import AsyncIterable, AsyncIterator, Callable, Generator
from typing import Any, Self

import grpc

from ._forms import drive_async, resolved
from ._grpc_rpc import Ending, Method, NoMessages, Rpc, cancelled
from ._grpc_statuses import Finished
from ._native import Call
from ._timing import wait

EOF: Any = grpc.aio.EOF


class AioRpc(Rpc):
    responses: AsyncIterator[Any]

    def __init__(self, method: Method, request: Any, timeout: float | None, options: dict[str, Any]) -> None:
        super().__init__(method, request, timeout, options)
        self.started = asyncio.Event()

    async def run(self) -> Ending:
        try:
            call = self.begin(awaits=True)
            return self.answered(call, await drive_async(call, self.attempt, (), {}, self.wait))
        except Exception as error:
            return self.raised(error)

    async def wait(self, call: Call) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self.time_left()):
                await wait(call)
        self.require_time()

    async def attempt(self) -> Any:
        self.require_time()
        try:
            self.inner = self.send(self.method._inner)
            self.started.set()
            if not self.method.streams_responses:
                return await self.inner
            self.responses = aiter(self.inner)
            if (first := await anext(self.responses, EOF)) is EOF:
                raise NoMessages
            return first
        except Exception as error:
            self.failed(error)
            raise
        except asyncio.CancelledError:
            self.drop()
            # grpc hides the error of a stream of requests in a cancellation, which could count as a hang.
            if self.requests.error:
                raise self.requests.error from None
            raise


class AioCall:
    """What the caller has in place of grpc's own call, which may not exist yet and which a retry replaces."""

    _is_cancelled = False
    # As it closes a channel, an older grpc raises an error for any running call that lacks this.
    _channel = None

    def __init__(self, rpc: AioRpc) -> None:
        self._rpc, self._task = rpc, asyncio.create_task(rpc.run())
        self._task.add_done_callback(lambda _: rpc.started.set())

    def _ending(self) -> Ending | None:
        if self._is_cancelled or self._task.cancelled():
            return cancelled()
        return self._task.result() if self._task.done() else None

    async def _end(self) -> Ending:
        """Giving up this wait leaves the call running."""
        while (ending := self._ending()) is None:
            await asyncio.wait([self._task])
        return ending

    async def _given(self) -> Ending:
        """Giving up this wait cancels the call."""
        try:
            await self._task
        except asyncio.CancelledError:
            self.cancel()
            raise
        return await self._end()

    async def _running(self) -> Any:
        """grpc's own call as soon as there is one, or None if the attempts have ended first."""
        await self._rpc.started.wait()
        return None if self._ending() else self._rpc.inner

    def cancel(self) -> bool:
        if ending := self._ending():
            return bool(ending.call.cancel())
        self._is_cancelled = True
        return self._task.cancel()

    def cancelled(self) -> bool:
        return (ending := self._ending()) is not None and ending.call.cancelled()

    def done(self) -> bool:
        return (ending := self._ending()) is not None and ending.call.done()

    def add_done_callback(self, callback: Callable[[Any], None]) -> None:
        def pass_on(_: object) -> None:
            if (ending := self._ending()) and not ending.call.done():
                ending.call.add_done_callback(lambda _: callback(self))
            else:
                callback(self)

        self._task.add_done_callback(pass_on)

    def time_remaining(self) -> float | None:
        return self._rpc.time_left()

    async def initial_metadata(self) -> Any:
        # The caller may hold back its first request until it has this, so it cannot wait for a response.
        if (inner := await self._running()) is not None:
            metadata = await inner.initial_metadata()
            if not inner.done():
                return metadata
        return await resolved((await self._end()).call.initial_metadata())

    async def wait_for_connection(self) -> None:
        if (inner := await self._running()) is not None and await self._went_well(inner.wait_for_connection()):
            return
        self._raise(await self._end())

    async def _went_well(self, step: Any) -> bool:
        """False if grpc's own call has failed. How the whole call ends is then the breaker's to say."""
        inner = self._rpc.inner
        try:
            await step
        except (grpc.RpcError, asyncio.InvalidStateError, asyncio.CancelledError):
            if not inner.done() or ((task := asyncio.current_task()) and task.cancelling()):
                raise
            return False
        return True

    def _raise(self, ending: Ending) -> None:
        if self.cancelled():
            raise asyncio.CancelledError
        if not isinstance(ending.error, NoMessages):
            ending.given()

    async def trailing_metadata(self) -> Any:
        return await resolved((await self._end()).call.trailing_metadata())

    async def code(self) -> Any:
        return await resolved((await self._end()).call.code())

    async def details(self) -> Any:
        return await resolved((await self._end()).call.details())

    async def debug_error_string(self) -> Any:
        return await resolved((await self._end()).call.debug_error_string())


class UnaryResponse(AioCall):
    def __await__(self) -> Generator[Any, None, Any]:
        return (yield from self._given().__await__()).given()


async def each_of(responses: Any) -> AsyncIterator[Any]:
    if isinstance(responses, AsyncIterable):
        async for response in responses:
            yield response
    elif responses is not None:
        for response in responses:
            yield response


class StreamResponse(AioCall):
    _rest: AsyncIterator[Any] | None = None

    def __del__(self) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self.cancel()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        if (response := await self.read()) is EOF:
            raise StopAsyncIteration
        return response

    async def read(self) -> Any:
        if self._rest is None:
            self._raise(ending := await self._given())
            if not isinstance(ending.call, Finished):
                self._rest = self._rpc.responses
                return EOF if ending.error else ending.value
            self._rest = each_of(ending.value)
        try:
            return await anext(self._rest, EOF)
        except grpc.RpcError as error:
            self._rpc.broke(error)
            raise


class StreamRequest(AioCall):
    """Such a call has one attempt at most."""

    async def write(self, request: Any) -> None:
        requests = self._rpc.requests
        requests.awaited, requests.has_begun = False, True
        try:
            if (inner := await self._open()) is not None and await self._went_well(inner.write(request)):
                return
        finally:
            requests.awaited = True
        self._raise(ending := await self._end())
        # After a fallback the requests are dropped, so that the caller goes on to its answer.
        if not isinstance(ending.call, Finished):
            await ending.call.write(request)

    async def done_writing(self) -> None:
        self._rpc.requests.awaited = False
        if (inner := await self._open()) is not None:
            await self._went_well(inner.done_writing())

    async def _open(self) -> Any:
        await self._rpc.started.wait()
        return None if (inner := self._rpc.inner) is None or inner.done() else inner


class UnaryUnaryCall(UnaryResponse, grpc.aio.UnaryUnaryCall):  # type: ignore[type-arg]
    pass


class UnaryStreamCall(StreamResponse, grpc.aio.UnaryStreamCall):  # type: ignore[type-arg]
    pass


class StreamUnaryCall(StreamRequest, UnaryResponse, grpc.aio.StreamUnaryCall):  # type: ignore[type-arg]
    pass


class StreamStreamCall(StreamRequest, StreamResponse, grpc.aio.StreamStreamCall):  # type: ignore[type-arg]
    pass


class AioMethod(Method):
    _call: Callable[[AioRpc], Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(AioRpc(self, *self._arguments(*args, **kwargs)))


class UnaryUnary(AioMethod, grpc.aio.UnaryUnaryMultiCallable):  # type: ignore[type-arg]
    _call = UnaryUnaryCall


class UnaryStream(AioMethod, grpc.aio.UnaryStreamMultiCallable):  # type: ignore[type-arg]
    _call, streams_responses = UnaryStreamCall, True


class StreamUnary(AioMethod, grpc.aio.StreamUnaryMultiCallable):  # type: ignore[type-arg]
    _call, streams_requests = StreamUnaryCall, True


class StreamStream(AioMethod, grpc.aio.StreamStreamMultiCallable):  # type: ignore[type-arg]
    _call, streams_requests, streams_responses = StreamStreamCall, True, True


KINDS: dict[str, type[Method]] = {
    "unary_unary": UnaryUnary,
    "unary_stream": UnaryStream,
    "stream_unary": StreamUnary,
    "stream_stream": StreamStream,
}
