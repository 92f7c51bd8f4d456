"""A call on the fast lane must be one that nobody could tell from a call off it."""

import asyncio
import contextvars
import functools
import random

import pytest

from libbreaker import Breaker, ManualClock, Registry, remaining
from libbreaker._native import Plan
from support import Down, assert_counts, items_of, ok, raising, settle

CHOICES = {
    "timeout": ["off", "off", "50ms", "1s"],
    "slow_call": ["off", "off", "30ms"],
    "max_concurrent": ["off", 2, 5],
    "max_queue": [0, 2],
    "histogram": [False, True],
    "retries": [0, 1],
    "consecutive_failures": [2, 50],
}
SYNC_FORMS = ("decorated", "execute", "try_execute", "hidden")
FORMS = (*SYNC_FORMS, "permit", "async", "execute_async", "try_execute_async", "stream")


def describe(thing):
    if not isinstance(thing, BaseException):
        return thing
    details = [getattr(thing, name, None) for name in ("breaker_info", "reason", "retry_after", "summary", "__cause__")]
    return repr((thing, details))


class Traffic:
    """Overlapping calls of every form, and all that can be seen of them."""

    def __init__(self, seed, shut):
        self.random, self.clock, self.seen = random.Random(seed), ManualClock(), []
        options = {key: self.random.choice(values) for key, values in CHOICES.items()}
        if options["max_concurrent"] == "off":
            del options["max_queue"]
        self.may_queue = options.get("max_queue")
        self.registry = Registry(clock=self.clock)
        self.breaker = self.registry.get("b", retry_delay=0, open_for="200ms", retry_if=self.retry_if, **options)
        for source in self.registry, self.breaker:
            for kind in "success", "failure", "opened":
                if self.random.random() < 0.4:
                    source.on(kind, lambda event, source=source: self.hear(source is self.breaker, event))
        if shut:
            self.breaker.on("started", lambda _: None)
            self.breaker.on("rejected", lambda _: None)

    def hear(self, own, event):
        self.seen.append((own, type(event), remaining(), [(key, describe(it)) for key, it in vars(event).items()]))

    def retry_if(self, error):
        self.seen.append(("retry_if", repr(error), remaining()))
        return True

    def end(self):
        self.seen.append(remaining())
        if self.random.random() < 0.2:
            raise Down
        return "value"

    def work(self):
        self.clock.advance(self.random.choice([0, 0.002, 0.002, 0.04, 0.05]))
        return self.end()

    async def async_work(self):
        self.gates.append(gate := asyncio.Event())
        await gate.wait()
        return self.end()

    async def items(self):
        yield await self.async_work()
        yield remaining()

    async def hidden_stream(self):
        """Its call begins on the lane, since the function has last given a plain value."""
        values = [self.items(), None]
        function = self.breaker(functools.wraps(self.items)(lambda: values.pop()))
        function()
        return await items_of(function())

    async def call(self, form):
        breaker = self.breaker
        if form == "permit":
            with breaker.start():
                return await self.async_work()
        if form == "async":
            return await breaker(self.async_work)()
        if form == "stream":
            return await items_of(breaker(self.items)())
        if form.endswith("async"):
            return await getattr(breaker, form)(self.async_work)
        if self.may_queue and breaker.snapshot().in_flight:
            return None  # A wait in the queue would block this loop.
        if form == "hidden":
            return await self.hidden_stream()
        return breaker(self.work)() if form == "decorated" else getattr(breaker, form)(self.work)

    async def note(self, number, form):
        try:
            self.seen.append((number, repr(await self.call(form))))
        except BaseException as error:
            self.seen.append((number, describe(error)))

    async def run(self):
        self.gates, tasks = [], []
        for number in range(100):
            chance = self.random.random()
            if chance < 0.5:
                tasks.append(asyncio.create_task(self.note(number, self.random.choice(FORMS))))
            elif chance < 0.85 and self.gates:
                self.gates.pop(self.random.randrange(len(self.gates))).set()
            elif chance < 0.88 and tasks:
                self.random.choice(tasks[-3:]).cancel()
            else:
                self.clock.advance(self.random.choice([0.001, 0.02, 0.3]))
            await settle()
        self.seen += [self.breaker.snapshot(), self.registry.prometheus()]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        return [*self.seen, self.breaker.snapshot()]


async def test_traffic_ends_the_same_on_and_off_the_lane():
    for seed in range(40):
        assert await Traffic(seed, shut=False).run() == await Traffic(seed, shut=True).run(), seed


def test_the_usual_settings_leave_the_lane_open():
    breaker = Breaker("b", timeout=1, slow_call=0.5, retries=2, max_concurrent=5, histogram=True)
    for kind in "success", "failure":
        breaker.on(kind, lambda _: None)
    assert Plan(breaker, ..., None, None).admit() is not None


def test_a_limit_that_has_ended_applies_in_no_context(clock):
    outer, inner = Breaker("outer", clock=clock, timeout=5), Breaker("inner", clock=clock, timeout=1)

    def nested():
        copy = inner.execute(contextvars.copy_context)
        return remaining(), copy.run(remaining), inner.execute(lambda: contextvars.copy_context().run(remaining))

    earlier = inner.execute(contextvars.copy_context)
    assert outer.execute(nested) == (5, None, 1)
    assert inner.execute(lambda: (outer.execute(remaining), earlier.run(remaining))) == (1, None)
    assert (remaining(), earlier.run(outer.execute, remaining)) == (None, 5)


@pytest.mark.parametrize("others", [0, 3, 40])
@pytest.mark.parametrize("changed", [False, True])
def test_a_copied_context_never_sees_a_later_calls_limit(others, changed):
    """On the system's clock, a call may use the limit that the one before it has left in the context."""
    short, long = Breaker("short", timeout="1h"), Breaker("long", timeout="5h")

    def hours():
        return remaining() and round(remaining() / 3600)

    def copy():
        context = contextvars.copy_context()
        if changed:
            context.run(contextvars.ContextVar("own").set, 1)
        return context

    def calls():
        for _ in range(others):
            contextvars.ContextVar("other").set(1)
        assert [breaker.execute(hours) for breaker in (short, long, short)] + [hours()] == [1, 5, 1, None]
        for take in copy, lambda: short.execute(copy):
            assert long.execute(functools.partial(take().run, hours)) is None
            assert long.execute(lambda: copy().run(hours)) == 5
            assert take().run(long.execute, hours) == 5
            assert long.execute(lambda: (short.execute(hours), hours())) == (1, 5)

    for _ in range(20):  # The variables' hashes decide the shape of the context's map.
        contextvars.Context().run(calls)


@pytest.mark.parametrize("call", [lambda breaker: breaker.execute(ok), lambda breaker: breaker.start().success()])
def test_a_success_listener_that_raises_stops_no_other(clock, call):
    breaker, heard = Breaker("b", clock=clock, timeout=1), []
    for listener in raising(Down()), raising(KeyboardInterrupt()), heard.append:
        breaker.on("success", listener)
    with (
        pytest.warns(RuntimeWarning, match="a listener for 'success' on breaker 'b'"),
        pytest.raises(KeyboardInterrupt),
    ):
        call(breaker)
    assert len(heard) == 1
    assert_counts(breaker, successes=1, ignored=0, in_flight=0)
