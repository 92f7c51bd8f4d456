from collections.abc import Collection
from typing import TypeAlias

from ._errors import ConfigError
from ._native import Guard, ManualClock
from ._options import check_clock, is_error_type
from ._values import Duration, ErrorHistory

ErrorType: TypeAlias = BaseException | type[BaseException] | str


def type_name(error: ErrorType) -> str:
    return error if isinstance(error, str) else (error if isinstance(error, type) else type(error)).__name__


class LogGuard:
    """Stops one type of error from flooding a log: after `max_count` lines, the type is quiet for `quiet_for`.

    With `error_types`, other types are counted and always log.
    """

    def __init__(
        self,
        *,
        max_count: int | None = None,
        quiet_for: Duration | None = None,
        error_types: Collection[type[BaseException] | str] | None = None,
        max_timestamps: int | None = None,
        clock: ManualClock | None = None,
    ) -> None:
        types = error_types if isinstance(error_types, list | tuple | set | frozenset) else [None]
        if error_types is not None and not all(isinstance(each, str) or is_error_type(each) for each in types):
            raise ConfigError(f"error_types: {error_types!r} must be a list of error types or of their names")
        self._names = None if error_types is None else [type_name(each) for each in error_types]
        options = {"max_count": max_count, "quiet_for": quiet_for, "max_timestamps": max_timestamps}
        self._guard = Guard(options, self._names, check_clock("clock", clock))

    @property
    def options(self) -> dict[str, object]:
        """The effective options, with `quiet_for` in seconds."""
        return {**self._guard.options(), "error_types": self._names and list(self._names)}

    def should_log(self, error: ErrorType) -> bool:
        """Counts an occurrence of an error, of its class or of its class's name."""
        return self.check(error) is not None

    def check(self, error: ErrorType) -> int | None:
        """As `should_log`, but gives how many were suppressed since the last line, or None for no line."""
        return self._guard.admit(type_name(error))

    def snapshot(self) -> dict[str, ErrorHistory]:
        return {
            name: ErrorHistory(count=count, suppressed=suppressed, quiet=quiet, triggered=triggered)
            for name, count, suppressed, quiet, triggered in self._guard.snapshot()
        }
