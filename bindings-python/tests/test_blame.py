"""What an error counts as: late errors, other breakers' rejections, groups, and the cause of a rejection."""

import asyncio
import gc
import pickle
import traceback
import typing
import weakref

import pytest

from libbreaker import Breaker, CallTimeoutError, CircuitOpenError, ConfigError, RejectedError, remaining
from support import Down, assert_counts, fail, items_of, ok, raising


async def as_permit(breaker, target):
    with breaker.start():
        return target()


async def as_function(breaker, target):
    return breaker.execute(target)


async def as_generator(breaker, target):
    return await items_of(breaker(lambda: (yield target()))())


async def as_async_generator(breaker, target):
    async def stream():
        yield target()

    return await items_of(breaker(stream)())


CALLS = [as_function, Breaker.execute_async, as_generator, as_async_generator]


@pytest.mark.parametrize("form", CALLS)
async def test_a_late_error_gets_retry_if_retries_and_the_fallback(clock, form):
    errors, answered = [Down(), KeyError()], []
    options = {"timeout": 1, "retries": 5, "retry_delay": 0, "retry_if": Down}
    breaker = Breaker("b", clock=clock, fallback=lambda error: answered.append(error), **options)

    def target():
        clock.advance(remaining())
        raise errors.pop(0)

    await form(breaker, target)
    assert [type(error) for error in answered] == [KeyError]
    assert_counts(breaker, timeouts=2, retries=1, fallbacks=1)


async def test_a_client_that_is_given_the_time_left_never_loses_the_fallback():
    breaker = Breaker("b", timeout="5ms", retries=1, retry_delay=0, mode="force_closed", retry_budget="off")

    async def target():
        await asyncio.wait_for(asyncio.Event().wait(), remaining())

    assert await asyncio.gather(*(breaker.execute_async(target, "instead") for _ in range(50))) == ["instead"] * 50
    assert_counts(breaker, retries=50)


@pytest.mark.parametrize("form", [*CALLS, as_permit])
@pytest.mark.parametrize("refuse", [lambda inner: inner.execute(ok), Breaker.start])
async def test_another_breakers_rejection_is_neutral_and_goes_on_naming_it(clock, form, refuse):
    outer, inner = Breaker("outer", clock=clock, consecutive_failures=1), Breaker("inner", clock=clock)
    inner.trip("4min")
    with pytest.raises(CircuitOpenError) as raised:
        await form(outer, lambda: refuse(inner))
    assert (raised.value.breaker_info.breaker, raised.value.breaker_info.status) == ("inner", "rejected")
    assert_counts(outer, state="closed", ignored=1, failures=0)


def test_a_rejection_for_load_or_handed_to_a_permit_is_neutral():
    outer, inner = Breaker("outer", consecutive_failures=1), Breaker("inner", max_concurrent=1)
    with inner.start():
        error = outer.try_execute(inner(ok)).error
    assert (type(error), error.breaker_info.breaker) == (RejectedError, "inner")
    outer.start().failure(error)
    assert_counts(outer, state="closed", ignored=2)


def test_a_rejection_that_ignore_matches_gets_no_fallback():
    with pytest.raises(CircuitOpenError):
        Breaker("outer", ignore=RejectedError).execute(Breaker("inner", mode="force_open")(ok), "unused")


def group(*errors):
    return ExceptionGroup("group", errors)


def test_a_group_is_neutral_if_it_has_only_rejections_and_ignored_errors():
    breaker, rejection = Breaker("b", ignore=KeyError), Breaker("inner", mode="force_open").try_execute(ok).error
    for error in group(rejection), group(group(rejection), KeyError()):
        assert breaker.execute(raising(error), "instead") == "instead"
    assert_counts(breaker, ignored=2, failures=0)
    breaker.try_execute(raising(group(rejection, Down())))
    assert_counts(breaker, failures=1)


@pytest.mark.parametrize(
    "errors",
    [
        KeyError | OSError,
        typing.Union[KeyError, OSError],  # noqa: UP007
        [KeyError | IndexError, OSError],
        [KeyError, lambda error: isinstance(error, OSError)],
        lambda error: isinstance(error, KeyError | OSError),
    ],
)
@pytest.mark.parametrize(
    ("error", "matches"),
    [
        (KeyError(), True),
        (OSError(), True),
        (Down(), False),
        (group(KeyError(), OSError()), True),
        (group(KeyError(), group(group(OSError()))), True),
        (group(KeyError(), Down()), False),
        (group(KeyError(), group(OSError(), Down())), False),
    ],
)
def test_ignore_and_retry_if_take_unions_and_mixed_lists_and_see_through_groups(errors, error, matches):
    ignoring = Breaker("b", ignore=errors)
    assert ignoring.try_execute(raising(error)).error is error
    assert_counts(ignoring, ignored=int(matches), failures=int(not matches))
    assert Breaker("b", retries=1, retry_delay=0, retry_if=errors).try_execute(raising(error)).attempts == 1 + matches


@pytest.mark.parametrize("ignore", [ExceptionGroup, lambda error: "group" in str(error), lambda error: error.errno])
def test_a_group_matches_as_itself_or_by_members_that_it_does_not_resemble(ignore):
    breaker = Breaker("b", ignore=ignore)
    breaker.try_execute(raising(group(OSError(2, "missing"))))
    assert_counts(breaker, ignored=1)


async def test_the_ignored_error_of_a_task_group_is_neutral():
    breaker = Breaker("b", ignore=Down)

    async def target():
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(asyncio.to_thread(fail))

    assert type((await breaker.try_execute_async(target)).error) is ExceptionGroup
    assert_counts(breaker, ignored=1)


@pytest.mark.parametrize("errors", [KeyError | None, KeyError | int, [KeyError, "OSError"], [int], list[KeyError]])
def test_what_is_neither_an_error_type_nor_a_function_is_refused(errors):
    with pytest.raises(ConfigError, match="ignore"):
        Breaker("b", ignore=errors)


def cause_of_rejection(breaker):
    return breaker.try_execute(ok).error.__cause__


@pytest.mark.parametrize("form", [*CALLS, as_permit])
async def test_a_rejections_cause_is_the_failure_that_opened_the_circuit(clock, form):
    breaker = Breaker("b", clock=clock, consecutive_failures=1)
    for failure in Down("opens"), Down("fails the probe"):
        clock.advance("1h")
        with pytest.raises(Down):
            await form(breaker, raising(failure))
        frames = len(traceback.extract_tb(failure.__traceback__))
        for _ in range(3):
            with pytest.raises(CircuitOpenError) as raised:
                await form(breaker, ok)
            assert raised.value.__cause__ is failure
        assert len(traceback.extract_tb(failure.__traceback__)) == frames


def test_only_a_failure_that_is_an_exception_is_a_cause(clock):
    breaker = Breaker("b", clock=clock, consecutive_failures=1, timeout=1)
    breaker.execute(lambda: clock.advance(1))
    assert type(cause_of_rejection(breaker)) is CallTimeoutError
    breaker.trip()
    assert cause_of_rejection(breaker) is None
    for error in None, "text":
        breaker.reset()
        breaker.start().failure(error)
        assert cause_of_rejection(breaker) is None


def test_a_rejection_is_pickled_without_its_cause():
    breaker = Breaker("b", consecutive_failures=1)
    breaker.try_execute(raising(Down(lambda: "cannot be pickled")))
    assert pickle.loads(pickle.dumps(breaker.try_execute(ok).error)).__cause__ is None


def test_the_cause_is_freed_when_the_circuit_closes_or_with_its_breaker(clock):
    def opened():
        breaker = Breaker("b", clock=clock, consecutive_failures=1)
        breaker.try_execute(fail).error.breaker = breaker
        return breaker, weakref.ref(cause_of_rejection(breaker))

    (recovers, first), second = opened(), opened()[1]
    clock.advance("1h")
    recovers.execute(ok)
    gc.collect()
    assert (first(), second()) == (None, None)


def test_a_long_outage_keeps_one_failure(clock):
    breaker, failures = Breaker("b", clock=clock, consecutive_failures=1), weakref.WeakSet()

    def wait_and_probe():
        try:
            breaker.execute(fail)
        except CircuitOpenError as rejection:
            clock.advance(rejection.retry_after)
            failures.add(breaker.try_execute(fail).error)

    breaker.trip()
    for _ in range(20):
        wait_and_probe()
    gc.collect()
    assert list(failures) == [cause_of_rejection(breaker)]
