"""The gRPC statuses of calls that no server has ended, and the library's errors as such statuses."""

from collections.abc import Callable
from typing import Any

import grpc

from ._errors import CallTimeoutError, CircuitOpenError, InjectedError, RejectedError

PUSHBACK = "grpc-retry-pushback-ms"


def number(code: grpc.StatusCode | int) -> int:
    return code.value[0] if isinstance(code, grpc.StatusCode) else code


def code_of(error: BaseException) -> grpc.StatusCode | None:
    # A bare RpcError, as an interceptor may raise, has no status.
    return error.code() if isinstance(error, grpc.Call | grpc.aio.AioRpcError) else None


def pushback_of(error: Any) -> str | None:
    return next((str(value) for name, value in error.trailing_metadata() or () if name == PUSHBACK), None)


class Finished(grpc.Call, grpc.Future):  # type: ignore[type-arg]
    """A call that a fallback has answered."""

    _code = grpc.StatusCode.OK

    def code(self) -> grpc.StatusCode:
        return self._code

    def details(self) -> str:
        return ""

    def debug_error_string(self) -> str:
        return self.details()

    def initial_metadata(self) -> Any:
        return grpc.aio.Metadata()

    def trailing_metadata(self) -> Any:
        return grpc.aio.Metadata()

    def time_remaining(self) -> Any:
        return None

    def is_active(self) -> bool:
        return False

    running = cancel = is_active

    def cancelled(self) -> bool:
        return self._code is grpc.StatusCode.CANCELLED

    def done(self) -> bool:
        return True

    def result(self, timeout: float | None = None) -> Any:
        if error := self.exception():
            raise error

    def exception(self, timeout: float | None = None) -> Exception | None:
        return self if isinstance(self, Exception) else None

    def traceback(self, timeout: float | None = None) -> Any:
        return getattr(self, "__traceback__", None)

    def add_callback(self, callback: Callable[[], None]) -> bool:
        return False

    def add_done_callback(self, fn: Callable[[Any], None]) -> None:
        fn(self)


class StatusError(Finished, grpc.aio.AioRpcError):
    """Caught by sync and by aio handlers. As grpc's own errors are, it is a future, which interceptors rely on."""

    _code = grpc.StatusCode.UNKNOWN
    __reduce__, __str__, __repr__ = Exception.__reduce__, Exception.__str__, Exception.__repr__

    def __init__(self, *args: object) -> None:
        Exception.__init__(self, *args)

    def details(self) -> str:
        return str(self)


def status_error(code: grpc.StatusCode, details: str) -> StatusError:
    error = StatusError(details)
    error._code = code
    return error


class DeadlineError(CallTimeoutError, StatusError):
    _code = grpc.StatusCode.DEADLINE_EXCEEDED


class RejectedRpcError(RejectedError, StatusError):
    _code = grpc.StatusCode.UNAVAILABLE


class CircuitOpenRpcError(CircuitOpenError, StatusError):
    _code = grpc.StatusCode.UNAVAILABLE


class InjectedRpcError(InjectedError, StatusError):
    _code = grpc.StatusCode.UNAVAILABLE


WITH_STATUS: dict[type, type[StatusError]] = {
    RejectedError: RejectedRpcError,
    CircuitOpenError: CircuitOpenRpcError,
    InjectedError: InjectedRpcError,
}


def with_status(error: Exception) -> Exception:
    """One of the library's errors as an `RpcError` too. Any other stays as it is."""
    if (kind := WITH_STATUS.get(type(error))) is None:
        return error
    both = kind(*error.args)
    for name in "breaker_info", "reason", "retry_after", "summary", "__cause__":
        if hasattr(error, name):
            setattr(both, name, getattr(error, name))
    return both
