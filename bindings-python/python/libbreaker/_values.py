"""What the library hands back. Later releases may add fields to these classes."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from ._generated import Duration as Duration
from ._generated import Event as Event
from ._generated import Kind as Kind
from ._generated import Reason as Reason
from ._generated import Snapshot as Snapshot
from ._generated import State as State
from ._generated import Status as Status

T_co = TypeVar("T_co", covariant=True)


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


@dataclass(frozen=True, kw_only=True)
class BulkheadSnapshot:
    """A shared bulkhead at one moment."""

    in_flight: int
    queued: int
    options: dict[str, float | None]
    concurrency_limit: int | None = None
    """The limit that `adaptive_limit` has found, while it has one."""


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
