"""A circuit breaker with timeouts, retries, bulkheads and fallbacks, for threads and asyncio.

payments = Breaker("payments", failure_rate="50%", open_for="30s")

@payments
def charge(order): ...
"""

from ._breaker import Breaker
from ._custom import MemoryStorage
from ._errors import (
    BreakerError,
    CallTimeoutError,
    CircuitOpenError,
    ConfigError,
    FailedResultError,
    InjectedError,
    RejectedError,
)
from ._log_guard import LogGuard
from ._native import VERSION as __version__
from ._native import CallInfo, ManualClock, Permit, remaining
from ._options import Options
from ._protocols import CircuitState, Executor, FailureStorage, Monitor
from ._registry import Registry, circuit_for, default_registry
from ._values import BulkheadSnapshot, ErrorHistory, Event, RegistrySnapshot, Result, Snapshot

__all__ = [
    "Breaker",
    "BreakerError",
    "BulkheadSnapshot",
    "CallInfo",
    "CallTimeoutError",
    "CircuitOpenError",
    "CircuitState",
    "ConfigError",
    "ErrorHistory",
    "Event",
    "Executor",
    "FailedResultError",
    "FailureStorage",
    "InjectedError",
    "LogGuard",
    "ManualClock",
    "MemoryStorage",
    "Monitor",
    "Options",
    "Permit",
    "Registry",
    "RegistrySnapshot",
    "RejectedError",
    "Result",
    "Snapshot",
    "__version__",
    "circuit_for",
    "default_registry",
    "remaining",
]
