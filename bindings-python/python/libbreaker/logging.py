"""A log guard for the standard `logging` module."""

import logging
import sys
from collections.abc import Iterator, Mapping

from ._log_guard import LogGuard

__all__ = ["LogGuardFilter"]


class LogGuardFilter(logging.Filter):
    """Drops the records whose error `guard` holds back, and says in the next one how many there were.

    The error is the record's `exc_info`, its message or one of its arguments. A record with none always passes.
    A message that is a dict, as structlog's are, is searched too, and gets the number as its `suppressed` key.
    """

    guard: LogGuard

    def __init__(self, guard: LogGuard | None = None) -> None:
        super().__init__()
        self.guard = guard or LogGuard()

    def filter(self, record: logging.LogRecord) -> bool:
        # A record visits each handler, and must be counted once.
        verdict = f"_log_guard_{id(self.guard)}"
        if not hasattr(record, verdict):
            if (error := next((each for each in _places(record) if isinstance(each, BaseException)), None)) is None:
                return True
            suppressed = self.guard.check(error)
            if suppressed and isinstance(record.msg, Mapping):
                record.msg = {**record.msg, "suppressed": suppressed}
            elif suppressed:
                record.msg = f"{record.msg} ({suppressed} more suppressed)"
            setattr(record, verdict, suppressed is not None)
        return bool(getattr(record, verdict))


def _places(record: logging.LogRecord) -> Iterator[object]:
    """Where the error may be, the likeliest first."""
    yield record.exc_info and record.exc_info[1]
    yield record.msg
    if isinstance(record.msg, Mapping):
        # structlog leaves `exc_info` as it was given: an error, a tuple or True.
        given = record.msg.get("exc_info")
        yield sys.exception() if given is True else given
        yield from given if isinstance(given, tuple) else ()
        yield from record.msg.values()
        # `format_exc_info` leaves only the text of the error, which is most often still being handled.
        if (handled := sys.exception()) is not None and type(handled).__name__ in str(record.msg.get("exception", "")):
            yield handled
    if isinstance(record.args, Mapping):
        yield from record.args.values()
    elif isinstance(record.args, tuple):
        yield from record.args
