"""The interfaces that users implement."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar, overload, runtime_checkable

from ._fallback import NO_FALLBACK
from ._values import Duration, Result

T = TypeVar("T")
F = TypeVar("F")


@runtime_checkable
class Executor(Protocol):
    """The ways to run a call. Depend on this in place of `Breaker` to be able to pass a fake in tests."""

    @overload
    def execute(
        self,
        target: Callable[[], T],
        fallback: Callable[..., F],
        *,
        timeout: Duration | None = None,
        command: str | None = None,
    ) -> T | F: ...
    @overload
    def execute(
        self, target: Callable[[], T], fallback: F = ..., *, timeout: Duration | None = None, command: str | None = None
    ) -> T | F: ...

    @overload
    async def execute_async(
        self,
        target: Callable[[], Awaitable[T]],
        fallback: Callable[..., Awaitable[F]],
        *,
        timeout: Duration | None = None,
        command: str | None = None,
    ) -> T | F: ...
    @overload
    async def execute_async(
        self,
        target: Callable[[], Awaitable[T]],
        fallback: Callable[..., F],
        *,
        timeout: Duration | None = None,
        command: str | None = None,
    ) -> T | F: ...
    @overload
    async def execute_async(
        self,
        target: Callable[[], Awaitable[T]],
        fallback: F = ...,
        *,
        timeout: Duration | None = None,
        command: str | None = None,
    ) -> T | F: ...

    def try_execute(
        self, target: Callable[[], T], *, timeout: Duration | None = None, command: str | None = None
    ) -> Result[T]: ...

    async def try_execute_async(
        self, target: Callable[[], Awaitable[T]], *, timeout: Duration | None = None, command: str | None = None
    ) -> Result[T]: ...

    def execute_method(
        self,
        obj: object,
        name: str,
        args: Sequence[Any] | Mapping[str, Any] = (),
        fallback: object = NO_FALLBACK,
        *,
        timeout: Duration | None = None,
        command: str | None = None,
    ) -> Any: ...


class Monitor:
    """Is told how calls and the circuit fare. Override some of these, or pass any object that has some of them."""

    def log_success(self, milliseconds: float, /) -> None: ...

    def log_failure(self, milliseconds: float, /) -> None: ...

    def log_opened(self) -> None:
        """The circuit has left the closed state."""

    def log_closed(self) -> None: ...

    def log_error(self, error: BaseException, /) -> None:
        """A fallback has swallowed this error."""


class CircuitState(Protocol):
    """Decides in place of the circuit: a call is rejected when `is_opened()` and not `can_perform_health_check()`.

    It may also have `track_request_ignored(token)`. Without that, an ignored call is reported as a success.
    """

    def is_closed(self) -> bool: ...

    def is_opened(self) -> bool: ...

    def can_perform_health_check(self) -> bool: ...

    def get_summary(self) -> str: ...

    def reset(self) -> None: ...

    def track_request_start(self) -> Any:
        """Returns any token, which comes back with the call's outcome."""

    def track_request_success(self, token: Any, /) -> None: ...

    def track_request_failure(self, token: Any, error: BaseException | None, /) -> None: ...

    def track_request_fallback(self, error: BaseException | None, /) -> None: ...


class FailureStorage(Protocol):
    """Keeps the failures of a `failure_count` breaker, as Unix milliseconds."""

    def fail(self, at: int, /) -> None: ...

    def clear(self) -> None: ...

    def all_since(self, at: int, /) -> Iterable[int]: ...

    def last_failure_time(self) -> int | None: ...
