"""What the scenarios cannot show of injected trouble."""

import functools
import pickle

import pytest

from libbreaker import Breaker, BreakerError, CallTimeoutError, InjectedError
from support import assert_counts, items_of, ok, record, settle, spawn


def never():
    pytest.fail("the target ran")


async def never_async():
    never()


def never_yields():
    yield never()


async def never_yields_async():
    yield never()


async def finished(breaker, target):
    given = breaker(target)()
    if hasattr(given, "__await__"):
        return await given
    return await items_of(given)


@pytest.mark.parametrize(
    "target",
    [
        never,
        never_async,
        never_yields,
        never_yields_async,
        *(functools.wraps(inner)(lambda: never()) for inner in (never_async, never_yields, never_yields_async)),
    ],
)
@pytest.mark.parametrize(
    ("options", "error"),
    [({"inject_failure_rate": 1}, InjectedError), ({"inject_delay": "2s", "timeout": "1s"}, CallTimeoutError)],
)
async def test_every_form_gets_it_in_place_of_the_target(clock, target, options, error):
    breaker = Breaker("b", clock=clock, retries=1, retry_delay=0, **options)
    task = await spawn(finished(breaker, target))
    while not task.done():
        clock.advance("1s")
        await settle()
    assert type(task.exception()) is error
    assert_counts(breaker, failures=2, retries=1, in_flight=0)


def test_a_generator_runs_after_its_delay_or_falls_back(clock):
    breaker = Breaker("b", clock=clock, inject_delay="2s", fallback=["spare"])
    stream = breaker(lambda: (yield clock.now))
    assert list(stream()) == [2]
    breaker.configure(inject_failure_rate=1)
    assert list(stream()) == ["spare"]


def test_the_error_has_the_details_and_pickles():
    error = pickle.loads(pickle.dumps(Breaker("b", inject_failure_rate=1).try_execute(never, command="read").error))
    assert (type(error), isinstance(error, BreakerError), InjectedError.__module__) == (
        InjectedError,
        True,
        "libbreaker",
    )
    assert str(error) == 'breaker "b" injected this failure, as inject_failure_rate asks'
    assert (error.breaker_info.command, error.breaker_info.status) == ("read", "failed")


@pytest.mark.parametrize(
    ("options", "counts"),
    [({"ignore": InjectedError}, {"ignored": 1}), ({"retry_if": OSError}, {"failures": 1})],
)
def test_classifiers_see_it(clock, options, counts):
    breaker = Breaker("b", clock=clock, inject_failure_rate=1, retries=2, **options)
    with pytest.raises(InjectedError):
        breaker.execute(never)
    assert_counts(breaker, retries=0, **counts)


def test_a_classifier_that_raises_on_it_frees_the_slot():
    breaker = Breaker("b", inject_failure_rate=1, ignore=lambda error: error.status)
    with pytest.raises(AttributeError):
        breaker.try_execute(never)
    assert_counts(breaker, ignored=1, in_flight=0)


def test_events_mark_it(clock):
    breaker = Breaker("b", clock=clock, inject_failure_rate=1, inject_delay="20ms")
    events = record(breaker, ["injected", "failure"])
    breaker.try_execute(ok)
    breaker.start().failure()
    injected, failure, real = events
    assert (injected.kind, injected.delay, injected.fails) == ("injected", 0.02, True)
    assert (failure.kind, failure.injected, type(failure.error), real.injected) == (
        "failure",
        True,
        InjectedError,
        False,
    )
