"""What the sync and the aio forms of a gRPC call share: its deadline, its rules, and how it ends."""

import time
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import grpc

from . import _native
from ._errors import CallTimeoutError
from ._grpc_statuses import DeadlineError, Finished, code_of, number, pushback_of, status_error, with_status
from ._http import Client, Router
from ._native import Body, Call, remaining

# grpc gives these a status that would count against the server.
OWN_MISTAKES = ("Exception serializing request!", "Exception iterating requests!")


class Method:
    """Stands in for one of a channel's multi-callables."""

    streams_requests = streams_responses = False

    def __init__(self, inner: Any, name: str, router: Router[str]) -> None:
        self._inner, self._name, self._router = inner, name, router

    def _arguments(
        self,
        request: Any = None,
        timeout: float | None = None,
        metadata: Any = None,
        credentials: Any = None,
        wait_for_ready: bool | None = None,
        compression: Any = None,
        *,
        request_iterator: Any = None,
    ) -> tuple[Any, float | None, dict[str, Any]]:
        """The request or requests, the caller's timeout, and what each attempt passes on as it is."""
        options = {"credentials": credentials, "wait_for_ready": wait_for_ready, "compression": compression}
        options["metadata"] = None if metadata is None else tuple(metadata)
        return request if request_iterator is None else request_iterator, timeout, options


class NoMessages(Exception):
    """A stream of responses has ended well without one, so there is nothing for `fail_if` to judge."""


class Ending(NamedTuple):
    """How the breaker's part in a call has ended."""

    call: Any
    """Has the status: grpc's own call, which goes on if it is a stream, or else a `Finished`."""
    value: Any = None
    """The response. For a stream it is the first one, or what a fallback gave."""
    error: Exception | None = None

    def given(self) -> Any:
        if self.error:
            raise self.error
        return self.value


def cancelled() -> Ending:
    error = status_error(grpc.StatusCode.CANCELLED, "the caller cancelled the call")
    return Ending(error, error=error)


def nearest(*limits: float | None) -> float | None:
    return min((limit for limit in limits if limit is not None), default=None)


class Requests:
    """Follows a stream of requests, whose errors and whose delays are the caller's."""

    awaited, has_begun = True, False
    error: Exception | None = None

    def follow(self, requests: Iterator[Any]) -> Iterator[Any]:
        try:
            for request in requests:
                self.awaited, self.has_begun = False, True
                yield request
                self.awaited = True
        except Exception as error:
            self.error = error
            raise
        self.awaited = False

    async def follow_async(self, requests: AsyncIterable[Any]) -> AsyncIterator[Any]:
        try:
            async for request in requests:
                self.awaited, self.has_begun = False, True
                yield request
                self.awaited = True
        except Exception as error:
            self.error = error
            raise
        self.awaited = False


class Rpc:
    """One call of a method, with all its attempts."""

    inner: Any = None
    """grpc's own call, for the latest attempt."""
    error: Exception | None = None
    """What grpc raised in that attempt."""
    body: Body | None = None

    def __init__(self, method: Method, request: Any, timeout: float | None, options: dict[str, Any]) -> None:
        self.method, self.request, self.options, self.requests = method, request, options, Requests()
        self.deadline = None if timeout is None else time.monotonic() + timeout
        if method.streams_requests and request is not None:
            is_async = isinstance(request, AsyncIterable)
            self.request = self.requests.follow_async(request) if is_async else self.requests.follow(request)

    def begin(self, awaits: bool) -> Call:
        router, method = self.method._router, self.method._name
        name = router.key(method) if router.key else _native.grpc_breaker_name(method)
        can_resend = not self.method.streams_requests
        client = Client(lambda _: None, can_resend, DeadlineError, self.blame, self.watch, None, self.may_retry_after)
        plan = router.plan_for(name, client, awaits)
        return plan.admit() or plan.begin()

    def time_left(self) -> float | None:
        """Of the caller's own timeout, which covers all the attempts and the waits between them."""
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)

    def require_time(self) -> None:
        if self.time_left() == 0:
            raise status_error(grpc.StatusCode.DEADLINE_EXCEEDED, "the deadline passed before the call could be sent")

    def send(self, how: Any) -> Any:
        self.inner = self.error = None
        self.require_time()
        # A deadline is for good, so the attempt's would end a stream that had long been under way.
        timeout = self.time_left() if self.method.streams_responses else nearest(self.time_left(), remaining())
        return how(self.request, timeout=timeout, **self.options)

    def failed(self, error: Any) -> None:
        if code_of(error) and not hasattr(error, "retry_after") and (pushback := pushback_of(error)) is not None:
            error.retry_after = _native.grpc_retry_after(pushback)
        self.error = error

    def outcome(self, error: Any) -> Literal["success", "failure", "ignored"]:
        code = code_of(error)
        if code is None or self.requests.error or error.details() in OWN_MISTAKES:
            return "ignored"
        return _native.grpc_outcome(number(code))

    def blame(self, error: BaseException) -> Literal["answered", "ignored"] | None:
        if isinstance(error, NoMessages):
            return "answered"
        if isinstance(error, CallTimeoutError):
            return "ignored" if self.waits_for_caller() else None
        if error is not self.error:
            return "ignored"
        outcome = self.outcome(error)
        return "answered" if outcome == "success" else "ignored" if outcome == "ignored" else None

    def waits_for_caller(self) -> bool:
        # In a conversation the caller's next request often waits for the server, so only the first one tells.
        converses = self.method.streams_responses and self.requests.has_begun
        return self.method.streams_requests and self.requests.awaited and not converses

    def may_retry_after(self, error: Any) -> bool:
        code = code_of(error := with_status(error))
        return code is not None and _native.grpc_may_retry(number(code), pushback_of(error), True)

    def watch(self, _: object, body: Body) -> None:
        self.body = body

    def broke(self, error: Exception) -> None:
        """A stream has ended with this error after its first response."""
        if self.body and self.outcome(error) == "failure":
            self.body.broke(error, code_of(error) is grpc.StatusCode.DEADLINE_EXCEEDED)

    def answered(self, call: Call, value: Any) -> Ending:
        if not call.falls_back():
            return Ending(self.inner, value)
        self.drop()
        if self.method.streams_responses and not isinstance(value, Iterable | AsyncIterable | None):
            kind = type(value).__name__
            raise TypeError(f"the fallback for a stream must give its responses, but it gave a value of type {kind}")
        return Ending(Finished(), value)

    def raised(self, error: Exception) -> Ending:
        if isinstance(error, NoMessages):
            return Ending(self.inner, error=error)
        self.drop()
        error = with_status(error)
        if isinstance(error, Finished):
            return Ending(error, error=error)
        if error is self.error and self.inner is not None and code_of(error):
            return Ending(self.inner, error=error)
        return Ending(status_error(code_of(error) or grpc.StatusCode.UNKNOWN, str(error)), error=error)

    def drop(self) -> None:
        if (inner := self.inner) is not None:
            inner.cancel()
