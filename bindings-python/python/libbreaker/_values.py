"""What the library hands back. Later releases may add fields to these classes and members to these names."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Generic, Literal, TypeAlias, TypeVar

T_co = TypeVar("T_co", covariant=True)

Duration: TypeAlias = float | str | timedelta
State: TypeAlias = Literal["closed", "open", "half_open"]
Mode: TypeAlias = Literal["enforce", "dry_run", "force_open", "force_closed", "disabled"]
Reason: TypeAlias = Literal["open", "bulkhead", "rate_limit", "queue_timeout", "shed", "ramp_up"]
Status: TypeAlias = Literal["ok", "failed", "timed_out", "cancelled", "rejected"]
Kind: TypeAlias = Literal[
    "started",
    "success",
    "failure",
    "ignored",
    "rejected",
    "retry",
    "fallback",
    "completed",
    "opened",
    "half_opened",
    "closed",
    "store_error",
]


@dataclass(frozen=True)
class Result(Generic[T_co]):
    """How a call of `try_execute` ended."""

    status: Status
    value: T_co | None = None
    error: Exception | None = None
    attempts: int = 1

    @property
    def ok(self) -> bool:
        return self.status == "ok"


@dataclass(frozen=True, kw_only=True, repr=False)
class Event:
    """What a listener hears. A field that does not apply to its kind is None. Times are seconds."""

    kind: Kind
    breaker: str
    command: str | None = None
    bulkhead: str | None = None
    duration: float | None = None
    error: BaseException | None = None
    # failure
    timed_out: bool | None = None
    # rejected
    reason: Reason | None = None
    dry_run: bool | None = None
    retry_after: float | None = None
    # retry
    attempt: int | None = None
    delay: float | None = None
    # completed
    status: Status | None = None
    target_duration: float | None = None
    attempts: int | None = None
    form: Literal["throw", "return"] | None = None
    # opened, which also has retry_after
    previous: State | None = None
    rule: str | None = None
    window_calls: int | None = None
    window_failures: int | None = None
    window_slow: int | None = None
    consecutive_failures: int | None = None
    # store_error
    message: str | None = None

    def __repr__(self) -> str:
        return f"Event({', '.join(f'{name}={value!r}' for name, value in vars(self).items() if value is not None)})"


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A breaker at one moment. The totals, from `successes` on, never go down."""

    name: str
    state: State
    mode: Mode
    options: dict[str, float | str | bool | None]
    """The effective values: durations in seconds, shares from 0 to 1, and None for off."""
    retry_after: float | None
    """Seconds that a call rejected now by the open circuit would be told to wait."""
    in_flight: int
    queued: int
    consecutive_failures: int
    window_calls: int
    window_failures: int
    window_slow: int
    successes: int
    failures: int
    timeouts: int
    """These are in `failures` too."""
    ignored: int
    rejected: int
    retries: int
    fallbacks: int


@dataclass(frozen=True, kw_only=True)
class BulkheadSnapshot:
    """A shared bulkhead at one moment."""

    in_flight: int
    queued: int
    options: dict[str, float | None]


@dataclass(frozen=True, kw_only=True)
class RegistrySnapshot:
    breakers: dict[str, Snapshot]
    bulkheads: dict[str, BulkheadSnapshot]


@dataclass(frozen=True, kw_only=True)
class ErrorHistory:
    """What a log guard knows of one type of error."""

    count: int
    suppressed: int
    quiet: bool
    triggered: list[int]
    """When the latest quiet periods began, in Unix milliseconds."""
