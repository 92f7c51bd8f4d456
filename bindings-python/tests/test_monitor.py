import contextlib
import itertools
from types import SimpleNamespace

import pytest

from libbreaker import Breaker, ConfigError, Monitor
from libbreaker._native import Plan
from support import Down, fail, items_of, ok, raising


def test_a_monitor(clock):
    class Recorder:
        def __getattr__(self, name):
            return lambda *args: heard.append((name, *args))

    heard, error = [], Down()
    breaker = Breaker("b", clock=clock, consecutive_failures=1, monitor=Recorder())
    breaker.execute(lambda: clock.advance("250ms"))
    breaker.try_execute(fail)
    for target in raising(error), ok:
        clock.advance(5)
        breaker.execute(target, None)
    failed = ("log_failure", 0)
    assert heard == [
        *[("log_success", 250), failed, ("log_opened",)],
        *[failed, ("log_error", error)],
        *[("log_success", 0), ("log_closed",)],
    ]


def test_a_monitor_may_be_partial_may_raise_and_may_be_replaced():
    class Counting(Monitor):
        calls = itertools.count()

        def log_success(self, milliseconds):
            raise OSError(next(self.calls))

    breaker = Breaker("b", monitor=Counting())
    with pytest.warns(RuntimeWarning, match="OSError"):
        assert breaker.execute(ok) == "ok"
    breaker.configure(monitor="off")
    assert (breaker.execute(ok), next(Counting.calls)) == ("ok", 1)
    with pytest.raises(ConfigError, match="log_success"):
        Breaker("b", monitor=object())


def test_a_monitor_costs_only_the_methods_that_it_has():
    class Changes(Monitor):
        def log_opened(self): ...

    def uses_the_lane(monitor):
        return Plan(Breaker("b", monitor=monitor), ..., None, None).admit() is not None

    assert uses_the_lane(Changes()) and uses_the_lane(Monitor()) and uses_the_lane(SimpleNamespace(log_error=print))
    assert not uses_the_lane(SimpleNamespace(log_success=print))


def logging_errors(**options):
    logged = []
    return Breaker("b", monitor=SimpleNamespace(log_error=logged.append), **options), logged


def failing_generator():
    yield fail()


async def failing_async_generator():
    yield fail()


@pytest.mark.parametrize("retries", [0, 1])
@pytest.mark.parametrize("raises", [False, True])
@pytest.mark.parametrize("form", ["sync", "async", "generator", "async generator"])
async def test_log_error_waits_for_the_fallback_and_is_silent_if_it_raises(form, raises, retries):
    breaker, logged = logging_errors(retries=retries, retry_delay=0)

    def plain(error):
        assert logged == []
        if raises:
            raise error

    async def coroutine(error):
        plain(error)

    def generator(error):
        yield 1
        plain(error)

    async def async_generator(error):
        yield 1
        plain(error)

    with pytest.raises(Down) if raises else contextlib.nullcontext():
        match form:
            case "sync":
                breaker.execute(fail, plain)
            case "async":
                await breaker.execute_async(fail, coroutine)
            case "generator":
                await items_of(breaker.wrap(fallback=generator)(failing_generator)())
            case "async generator":
                await items_of(breaker.wrap(fallback=async_generator)(failing_async_generator)())
    assert [type(error) for error in logged] == ([] if raises else [Down])


def test_log_error_hears_when_the_caller_stops_reading_a_fallbacks_items():
    breaker, logged = logging_errors(fallback=itertools.count())
    stream = breaker(failing_generator)()
    assert (next(stream), logged) == (0, [])
    stream.close()
    assert [type(error) for error in logged] == [Down]
