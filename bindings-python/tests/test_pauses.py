"""Timeouts that a pause explains. Only the real clock has pauses, so these tests take real time."""

import asyncio
import os
import selectors
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from libbreaker import Breaker
from support import PATIENCE, assert_counts, hang, items_of, run_script, settle

LIMIT, STALL = 0.3, 0.5


def make(**options):
    return Breaker("b", **{"timeout": LIMIT, "consecutive_failures": 3, "open_for": "1h"} | options)


async def stalled(calls, before=lambda: None):
    tasks = [asyncio.create_task(call) for call in calls]
    await settle()
    before()
    time.sleep(STALL)
    return await asyncio.gather(*tasks, return_exceptions=True)


async def test_a_stalled_loop_times_calls_out_and_opens_nothing():
    breaker = make()

    @breaker.wrap(fallback=["instead"])
    async def stream():
        yield await hang()

    calls = [breaker.execute_async(hang, ["instead"]) for _ in range(5)] + [items_of(stream()) for _ in range(5)]
    assert await stalled(calls) == [["instead"]] * 10
    assert_counts(breaker, state="closed", ignored=10, failures=0)


async def test_answers_that_wait_behind_a_stall_reach_their_callers():
    breaker, answered = make(), asyncio.Event()
    assert await stalled([breaker.execute_async(answered.wait) for _ in range(10)], answered.set) == [True] * 10
    assert_counts(breaker, state="closed", ignored=10, failures=0)


async def test_a_target_that_blocks_its_loop_is_slow_and_not_paused():
    breaker = make()

    async def blocks_last():
        await asyncio.sleep(0)
        time.sleep(STALL)

    async def blocks_first():
        time.sleep(STALL)
        await hang()

    for target in blocks_last, blocks_first, lambda: time.sleep(STALL):
        await breaker.try_execute_async(target)
    assert_counts(breaker, state="open", timeouts=3, ignored=0)


async def test_a_hang_under_steady_lag_opens_the_circuit():
    breaker = make(consecutive_failures=1)
    for _ in range(3):
        await stalled([breaker.execute_async(hang)])
    assert_counts(breaker, state="open", ignored=2, timeouts=1)


def test_a_loop_that_stood_still_between_calls_explains_nothing():
    breaker = make(timeout=1)
    with asyncio.Runner() as runner:
        runner.run(breaker.execute_async(lambda: asyncio.sleep(0)))
        time.sleep(1)
        runner.run(breaker.try_execute_async(hang))
    assert_counts(breaker, timeouts=1)


async def test_a_manual_clock_has_no_pauses(clock):
    breaker = make(clock=clock)
    await stalled([breaker.execute_async(hang)], lambda: clock.advance(LIMIT))
    assert_counts(breaker, timeouts=1)


class SkippingLoop(asyncio.SelectorEventLoop):
    """Its clock jumps to the next timer, as under the test tools for virtual time."""

    def __init__(self):
        self.now, self.jumps, loop = 0, 0, self

        class Selector(selectors.DefaultSelector):
            def select(self, timeout):
                loop.now, loop.jumps = loop.now + timeout, loop.jumps + bool(timeout)
                return super().select(0)

        super().__init__(Selector())

    def time(self):
        return self.now


def test_a_loop_on_a_fake_clock_has_no_pauses_and_few_checks():
    breaker, loop = make(timeout="1h"), SkippingLoop()
    assert loop.run_until_complete(stalled([breaker.try_execute_async(hang)]))[0].status == "timed_out"
    loop.close()
    assert loop.jumps < 100
    assert_counts(breaker, timeouts=1)


async def test_the_checks_end_with_the_last_attempt():
    await make(timeout="1h").execute_async(lambda: asyncio.sleep(0.06))
    await asyncio.sleep(0.1)
    assert asyncio.get_running_loop()._scheduled == []


def test_slow_sync_targets_are_not_paused():
    breaker = make(timeout=1)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(breaker(time.sleep), [1] * 3))
    assert_counts(breaker, timeouts=3)


FROZEN = """
import asyncio, os, signal, sys, threading
from concurrent.futures import ThreadPoolExecutor
from libbreaker import Breaker

breaker = Breaker("b", timeout=1, consecutive_failures=3)
everyone = threading.Barrier(6)

def freeze():
    everyone.wait()
    os.kill(os.getpid(), signal.SIGSTOP)

def read(_):
    everyone.wait()
    return os.read(0, 1)

async def gather():
    calls = asyncio.gather(*(breaker.try_execute_async(lambda: asyncio.to_thread(read, 0)) for _ in range(5)))
    # Every target must be waiting, since a freeze in one of its steps is its own time.
    await asyncio.sleep(0)
    freeze()
    await calls

if sys.argv[1] == "forked":
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(breaker(threading.Barrier(2).wait), [None] * 2))
    if child := os.fork():
        os.waitpid(child, os.WUNTRACED)
        os.kill(os.getpid(), signal.SIGSTOP)
        sys.exit(os.wait()[1])
if sys.argv[1] == "async":
    asyncio.run(gather())
else:
    with ThreadPoolExecutor(5) as pool:
        calls = pool.map(breaker(read), range(5))
        freeze()
        list(calls)
print(breaker.state, breaker.snapshot().ignored)
"""


@pytest.mark.parametrize("form", ["sync", "async", "forked"])
def test_a_frozen_process_opens_nothing(form):
    command = [sys.executable, "-c", FROZEN, form]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, process_group=0
    ) as process:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        time.sleep(1.2)
        os.killpg(process.pid, signal.SIGCONT)
        assert process.communicate("12345", PATIENCE)[0] == "closed 5\n"


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_only_calls_in_two_threads_start_the_checks_which_end_when_idle_and_before_a_fork():
    script = """
        import os, time
        from concurrent.futures import ThreadPoolExecutor
        from libbreaker import Breaker

        breaker = Breaker("b", timeout=60)

        def threads():
            return len(os.listdir("/proc/self/task"))

        def in_another_thread(function):
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(function).result()

        def wait_for_one():
            while threads() > 1:
                time.sleep(0.01)

        def overlap():
            print(in_another_thread(breaker(threads)))

        def overlap_and_fork():
            overlap()
            if os.fork() == 0:
                os._exit(0)
            wait_for_one()

        print(breaker.execute(breaker(threads)), in_another_thread(breaker(threads)))
        for target in overlap, overlap_and_fork:
            wait_for_one()
            breaker.execute(target)
    """
    assert run_script(script).split() == ["1", "2", "3", "3"]
