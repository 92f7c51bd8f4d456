import io
import json
import logging

import pytest
import structlog

from libbreaker import ConfigError, LogGuard
from libbreaker.logging import LogGuardFilter
from support import Down


@pytest.mark.parametrize("max_count", [1, 5])
def test_each_cycle_logs_exactly_max_count(clock, max_count):
    guard = LogGuard(max_count=max_count, quiet_for=60, max_timestamps=3, clock=clock)
    for _ in range(7):
        assert [guard.should_log(Down()) for _ in range(8)] == [True] * max_count + [False] * (8 - max_count)
        assert guard.snapshot()["Down"].quiet
        clock.advance(60)
    history = guard.snapshot()["Down"]
    assert (history.count, history.suppressed, history.quiet) == (56, 7 * (8 - max_count), False)
    assert [at - history.triggered[0] for at in history.triggered] == [0, 60_000, 120_000]


def test_a_type_is_an_error_its_class_or_its_name():
    guard = LogGuard(max_count=2, error_types=[Down, "__proto__"])
    assert [guard.should_log(error) for error in (Down(), Down, "Down")] == [True, True, False]
    assert [guard.should_log("__proto__") for _ in range(3)] == [True, True, False]
    assert all(guard.should_log(KeyError()) for _ in range(3))
    assert {name: history.count for name, history in guard.snapshot().items()} == {
        "Down": 3,
        "__proto__": 3,
        "KeyError": 3,
    }


def test_a_million_types_stay_bounded():
    guard = LogGuard()
    for n in range(1_000_000):
        guard.should_log(str(n))
    assert len(guard.snapshot()) == 10_000


@pytest.mark.parametrize(
    "options", [{"max_count": 0}, {"quiet_for": "soon"}, {"error_types": "Down"}, {"error_types": [5]}, {"clock": 1}]
)
def test_bad_options(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        LogGuard(**options)


def test_the_filter_on_a_real_logger_with_two_handlers(clock):
    logger, outputs = logging.Logger("test"), [io.StringIO(), io.StringIO()]
    guard = LogGuardFilter(LogGuard(max_count=1, quiet_for=60, clock=clock))
    for output in outputs:
        logger.addHandler(handler := logging.StreamHandler(output))
        handler.addFilter(guard)
    for n in range(4):
        logger.error("failed %d%%", n, exc_info=Down())
        logger.error("plain")
    clock.advance(60)
    logger.error("as an argument: %r", Down())
    logger.error(Down("as the message"))
    expected = ["failed 0%", "support.Down", *["plain"] * 4, "as an argument: Down() (3 more suppressed)"]
    assert [output.getvalue().splitlines() for output in outputs] == [expected] * 2


STRUCTLOG_CALLS = {
    "exception": lambda log, error: log.exception("failed", order=7),
    "exc_info=True": lambda log, error: log.error("failed", order=7, exc_info=True),
    "exc_info=error": lambda log, error: log.error("failed", order=7, exc_info=error),
    "exc_info=tuple": lambda log, error: log.error("failed", order=7, exc_info=(Down, error, None)),
    "a field": lambda log, error: log.error("failed", order=7, error=error),
}


@pytest.mark.parametrize("before", [[], [structlog.processors.format_exc_info], [structlog.processors.dict_tracebacks]])
@pytest.mark.parametrize("call", STRUCTLOG_CALLS.values(), ids=STRUCTLOG_CALLS)
def test_structlogs_records_stay_dicts(clock, call, before):
    logger, output = logging.Logger("test"), io.StringIO()
    logger.addHandler(handler := logging.StreamHandler(output))
    handler.addFilter(LogGuardFilter(LogGuard(max_count=1, quiet_for=60, clock=clock)))
    formatter = structlog.stdlib.ProcessorFormatter
    handler.setFormatter(formatter(processors=[formatter.remove_processors_meta, structlog.processors.JSONRenderer()]))
    log = structlog.wrap_logger(logger, [*before, formatter.wrap_for_formatter], structlog.stdlib.BoundLogger)
    for seconds in (0, 0, 0, 60):
        clock.advance(seconds)
        try:
            raise Down
        except Down as error:
            call(log, error)
    log.error("plain", order=8)
    lines = [json.loads(line) for line in output.getvalue().splitlines()]
    assert [(line["event"], line["order"], line.get("suppressed")) for line in lines] == [
        ("failed", 7, None),
        ("failed", 7, 2),
        ("plain", 8, None),
    ]


def test_the_text_of_another_error_is_not_taken_for_the_one_being_handled():
    guard = LogGuardFilter(LogGuard(max_count=1))
    try:
        raise Down
    except Down:
        assert all(guard.filter(logging.makeLogRecord({"msg": {"exception": "KeyError: 7"}})) for _ in range(2))


def test_an_error_among_named_arguments_is_found():
    guard = LogGuardFilter(LogGuard(max_count=1))
    fields = {"msg": "failed: %(error)r", "args": {"error": Down()}}
    assert [guard.filter(logging.makeLogRecord(fields)) for _ in range(2)] == [True, False]
