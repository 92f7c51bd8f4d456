from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from types import TracebackType
from typing import Any, Final, Self, final

from typing_extensions import disjoint_base

from ._http import Client
from ._values import BulkheadSnapshot, Duration, Snapshot, State, Status

__all__ = [
    "RUN",
    "VERSION",
    "WAIT",
    "Body",
    "Call",
    "CallInfo",
    "Circuit",
    "Function",
    "Guard",
    "Hub",
    "Limit",
    "ManualClock",
    "Permit",
    "Plan",
    "check_options",
    "http_breaker_name",
    "http_is_failure",
    "http_may_retry",
    "http_retry_after",
    "rejoin",
    "remaining",
    "stop_callbacks",
]

VERSION: Final[str]
RUN: Final[int]
WAIT: Final[int]

@final
class ManualClock:
    """A clock for tests, which starts at 0 and moves only when it is advanced."""

    def __new__(cls) -> Self: ...
    @property
    def now(self) -> float:
        """The seconds that it has been advanced by."""
    def advance(self, duration: Duration) -> None:
        """Moves it forward, and ends the timeouts and waits that come due."""

@final
class Permit:
    """An admitted call, to be settled once. Settling it again does nothing, and dropping it ignores it."""

    def success(self) -> None:
        """The dependency worked."""
    def failure(self, error: BaseException | None = None, retry_after: Duration | None = None) -> None:
        """The dependency failed. `retry_after`, by default the error's, is the wait that it asked for."""
    def ignore(self) -> None:
        """The call says nothing about the dependency."""
    def __enter__(self) -> Self: ...
    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None, /
    ) -> None: ...

@final
class CallInfo:
    """The call that ended in an error, as its `breaker_info`. Times are seconds."""

    def __new__(
        cls,
        breaker: str,
        command: str | None,
        bulkhead: str | None,
        status: Status,
        attempts: int,
        elapsed: float,
        timeout: float | None,
    ) -> Self: ...
    @property
    def breaker(self) -> str: ...
    @property
    def command(self) -> str | None: ...
    @property
    def bulkhead(self) -> str | None: ...
    @property
    def status(self) -> Status: ...
    @property
    def attempts(self) -> int: ...
    @property
    def elapsed(self) -> float: ...
    @property
    def timeout(self) -> float | None: ...

@disjoint_base
class Circuit:
    def __new__(
        cls,
        name: str,
        options: dict[str, Any],
        clock: ManualClock | None,
        custom_state: bool,
        storage: bool,
        hub: Hub | None,
    ) -> Self: ...
    def _name(self) -> str: ...
    def _state(self) -> State: ...
    def _summary(self) -> str: ...
    def _snapshot(self) -> Snapshot: ...
    def _configure(self, options: dict[str, Any]) -> None: ...
    def _trip(self, duration: Duration | None) -> None: ...
    def _reset(self) -> None: ...
    def _start(self) -> Permit: ...
    def _record_fallback(self, error: BaseException | None) -> None: ...
    def _set_hooks(self, kinds: Sequence[str], methods: Sequence[str], has_fail_if: bool) -> None: ...

@final
class Plan:
    def __new__(
        cls,
        circuit: Circuit,
        fallback: object,
        timeout: Duration | None,
        command: str | None,
        returning: bool = False,
        awaits: bool = False,
        client: Client | None = None,
    ) -> Self:
        """A client's `blame(error)` gives "refused", "ignored" or None for each error of an attempt, however late.

        For an attempt that timed out it is also given the timeout error. For its `watch`, see `Body`.
        """
    def admit(self) -> Call | None: ...
    def begin(self) -> Call: ...
    def run(self, target: Callable[[], object]) -> Any: ...

@final
class Function:
    def __new__(cls, plan: Plan, target: Callable[..., object]) -> Self: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...

@final
class Call:
    def step(self) -> int: ...
    def limit(self) -> Limit: ...
    def falls_back(self) -> bool: ...
    def watch(self, callback: Callable[[], object], blocking: bool) -> float | None: ...
    def resume(self) -> None: ...
    def returned(self, value: object, /) -> bool: ...
    def raised(self, error: BaseException) -> None: ...
    def timed_out(self) -> None: ...
    def streaming(self) -> None: ...
    def exhausted(self) -> None: ...
    def finish(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> Any: ...
    def answered(self) -> None: ...

@final
class Body:
    """The body of a response that counted as a success. It holds nothing, and needs no ending.

    A `Client` gets one by its `watch(response, body)`, just before the call returns that response.
    """

    def reading(self) -> None:
        """A read begins, so that one which is cancelled can be told from a stall."""
    def broke(self, error: BaseException, timed_out: bool = False) -> None:
        """A read raised `error`. Only the first counts, `ignore` applies, and an interruption is a cancellation."""

@final
class Limit:
    @property
    def active(self) -> bool: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *_args: object) -> None: ...

@final
class Hub:
    def __new__(
        cls,
        config: Mapping[str, Any] | None,
        path: str | PathLike[str] | None,
        clock: ManualClock | None,
        alive: Mapping[str, Circuit],
        kept: dict[str, Any],
    ) -> Self: ...
    def touch(self, name: str) -> None: ...
    def configure(self, config: Mapping[str, Any]) -> None: ...
    def reload(self) -> None: ...
    def listed(self) -> list[str]: ...
    def bulkheads(self) -> dict[str, BulkheadSnapshot]: ...
    def prometheus(self, breakers: Sequence[Circuit]) -> str: ...
    def clear(self) -> None: ...
    def ready(self) -> bool: ...
    def close(self) -> None: ...

@final
class Guard:
    def __new__(cls, given: dict[str, Any], error_types: list[str] | None, clock: ManualClock | None) -> Self: ...
    def admit(self, error_type: str) -> int | None: ...
    def options(self) -> dict[str, float]: ...
    def snapshot(self) -> list[tuple[str, int, int, bool, list[int]]]: ...

def remaining() -> float | None:
    """The seconds that the running target has left, or None if nothing limits it.

    Inside several calls, it is the nearest of their limits.
    """

def check_options(options: dict[str, Any]) -> None: ...
def http_breaker_name(url: str) -> str: ...
def http_is_failure(status: int) -> bool: ...
def http_may_retry(method: str, has_idempotency_key: bool, can_resend_body: bool) -> bool: ...
def http_retry_after(header: str) -> float | None: ...
def rejoin() -> None: ...
def stop_callbacks() -> None: ...
