"""Threads, forks, signals and the end of the interpreter."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from libbreaker import Breaker, Registry
from support import PATIENCE, assert_counts, fail, ok, run_script


def test_ten_threads_overlap_in_one_breaker():
    breaker, everyone = Breaker("b"), threading.Barrier(10)
    with ThreadPoolExecutor(10) as pool:
        assert sorted(pool.map(breaker(everyone.wait), [PATIENCE] * 10)) == list(range(10))
    assert_counts(breaker, successes=10, in_flight=0)


def test_threads_keep_exact_counts_and_the_bulkheads_limit():
    breaker, slots = Breaker("b", max_concurrent=3, max_queue=8, mode="force_closed"), threading.Semaphore(3)

    def target(chance):
        assert slots.acquire(blocking=False)
        threading.Event().wait(0.0001)
        slots.release()
        return fail() if chance < 0.3 else ok()

    chances = [random.Random(seed).random() for seed in range(2000)]
    with ThreadPoolExecutor(8) as pool:
        values = list(pool.map(breaker.wrap(fallback=str)(target), chances))
    successes = sum(chance >= 0.3 for chance in chances)
    assert values.count("ok") == successes
    assert_counts(breaker, successes=successes, failures=2000 - successes, rejected=0, in_flight=0, queued=0)


def test_threads_that_race_for_a_name_get_one_breaker():
    registry = Registry()
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda n: registry.get(str(n // 8)), range(4000)))) == 500


def test_a_child_of_fork_holds_no_slot_or_lock():
    script = """
        import os, signal, threading
        from libbreaker import Registry

        registry = Registry()
        full = registry.get("full", max_concurrent=2, max_queue=1)
        entered, permit = threading.Event(), full.start()
        threading.Thread(target=full.execute, args=[lambda: (entered.set(), signal.pause())], daemon=True).start()
        entered.wait()

        def churn():
            while True:
                registry.get("busy", mode="force_closed").try_execute(lambda: 1 / 0)
                registry.on("failure", lambda event: None)()

        threading.Thread(target=churn, daemon=True).start()
        for _ in range(30):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                assert full.snapshot().in_flight == 0
                permit.success()
                assert full.execute(lambda: full.execute(lambda: full.snapshot().in_flight)) == 2
                assert registry.get("busy").execute(lambda: 1) == 1
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        print(full.snapshot().in_flight)
    """
    assert run_script(script) == "2\n"


def test_a_child_of_fork_can_use_a_state_that_another_thread_was_in():
    script = """
        import os, signal, threading
        from unittest import mock
        from libbreaker import Breaker

        state, entered = mock.Mock(**{"is_opened.return_value": False}), threading.Event()
        state.reset = lambda: (entered.set(), signal.pause())
        breaker = Breaker("b", state=state)
        threading.Thread(target=breaker.reset, daemon=True).start()
        entered.wait()
        if (child := os.fork()) == 0:
            signal.alarm(20)
            breaker.execute(int)
            os._exit(state.track_request_success.call_count)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_script(script) == "1\n"


def test_ctrl_c_ends_a_wait_for_a_state():
    script = """
        import signal, threading
        from unittest import mock
        from libbreaker import Breaker

        state, entered, leave = mock.Mock(**{"is_opened.return_value": False}), threading.Event(), threading.Event()
        state.reset = lambda: (entered.set(), leave.wait())
        breaker = Breaker("b", state=state)
        permit = breaker.start()
        threading.Thread(target=breaker.reset).start()
        entered.wait()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for use in permit.success, breaker.start:
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.2)
                use()
            except KeyboardInterrupt:
                print("interrupted")
        leave.set()
        print(breaker.snapshot().in_flight)
    """
    assert run_script(script) == "interrupted\ninterrupted\n0\n"


@pytest.mark.parametrize(
    "work",
    [
        "Breaker('b').execute(nap)",
        "Breaker('b', timeout=9)(nap)()",
        "Breaker('b').execute(fail, nap)",
        "Breaker('b', ignore=nap).try_execute(fail)",
        "(b := Breaker('b')).on('success', nap), b.execute(int)",
        "Breaker('b', retries=5, retry_delay='1ms').try_execute(fail)",
        "queue.execute(nap)",
        "Breaker('b', monitor=Napping()).execute(int)",
        "Breaker('b', state=Napping()).execute(int)",
    ],
)
def test_the_interpreter_exits_cleanly_with_threads_inside_calls(work):
    script = f"""
        import threading, time
        from libbreaker import Breaker

        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.05)

        def nap(*_): time.sleep(0.001)
        def fail(): raise OSError
        class Napping:
            def __getattr__(self, name): return nap
        queue = Breaker("queue", max_concurrent=1, max_queue=9)

        def work():
            while True:
                {work}

        for _ in range(4):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.02)
        time.slow_exit = SlowExit()
    """
    run_script(script)


@pytest.mark.parametrize(
    ("options", "waiting"),
    [
        ("max_concurrent=1, max_queue=1", "queued"),
        ("retries=1, retry_delay='1h', retry_jitter='0%'", "failures"),
    ],
)
def test_ctrl_c_ends_a_wait(options, waiting):
    script = f"""
        import signal, threading, time
        from libbreaker import Breaker

        breaker = Breaker("b", {options})
        permit = breaker.start()
        signal.signal(signal.SIGINT, signal.default_int_handler)

        def interrupt():
            while not breaker.snapshot().{waiting}:
                time.sleep(0.005)
            time.sleep(0.05)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

        threading.Thread(target=interrupt).start()
        try:
            breaker.execute(lambda: 1 / 0, "unused")
        except KeyboardInterrupt:
            print(breaker.snapshot().queued, breaker.snapshot().in_flight)
    """
    assert run_script(script) == "0 1\n"


def test_an_interruption_at_any_moment_leaks_no_slot():
    script = """
        import itertools, signal
        from libbreaker import Breaker, remaining

        breaker = Breaker("b", max_concurrent=1, retries=1, retry_delay=0, timeout="1h", mode="force_closed")
        breaker.on("started", lambda event: None)
        stream, numbers = breaker(lambda: (yield)), itertools.count()

        def interrupt(*_):
            raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, interrupt)
        for n in range(2000):
            try:
                signal.setitimer(signal.ITIMER_REAL, (20 + n % 100) / 1e6)
                for _ in range(20):
                    breaker.try_execute(lambda: 1 / (next(numbers) % 3)), list(stream())
                    with breaker.start():
                        pass
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                pass
        print(breaker.snapshot().in_flight, breaker.snapshot().rejected, remaining())
    """
    assert run_script(script) == "0 0 None\n"


def test_the_library_starts_no_thread_and_keeps_nothing_alive():
    script = """
        import os, sys
        from libbreaker import Breaker

        breaker = Breaker("b", timeout="1h", open_for="1h")
        breaker.execute(int)
        print("asyncio" in sys.modules)
        import asyncio
        asyncio.run(breaker.execute_async(lambda: asyncio.sleep(0)))
        breaker.trip()
        print(len(os.listdir("/proc/self/task")) if sys.platform == "linux" else 1)
    """
    assert run_script(script) == "False\n1\n"
