"""A log guard for the standard `logging` module."""

import logging

from ._log_guard import LogGuard

__all__ = ["LogGuardFilter"]


class LogGuardFilter(logging.Filter):
    """Drops the records whose error `guard` holds back, and says in the next one how many there were.

    The error is the record's `exc_info`, its message or one of its arguments. A record with none always passes.
    """

    guard: LogGuard

    def __init__(self, guard: LogGuard | None = None) -> None:
        super().__init__()
        self.guard = guard or LogGuard()

    def filter(self, record: logging.LogRecord) -> bool:
        # A record visits each handler, and must be counted once.
        verdict = f"_log_guard_{id(self.guard)}"
        if not hasattr(record, verdict):
            args = record.args if isinstance(record.args, tuple) else ()
            places = (record.exc_info and record.exc_info[1], record.msg, *args)
            if (error := next((each for each in places if isinstance(each, BaseException)), None)) is None:
                return True
            if suppressed := self.guard.check(error):
                record.msg = f"{record.msg} ({suppressed} more suppressed)"
            setattr(record, verdict, suppressed is not None)
        return bool(getattr(record, verdict))
