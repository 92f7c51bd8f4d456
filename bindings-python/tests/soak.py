"""Makes the given number of mixed calls from threads and tasks, then checks the totals, the slots and the memory.

Between its rounds, a second breaker goes through the options of tests/soak-mix.txt.
"""

import asyncio
import contextlib
import gc
import random
import resource
import sys
import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from libbreaker import Breaker, RejectedError

THREADS, TASKS, ROUNDS, SLOTS = 3, 8, 10, 6
# Timeouts are per call, so that a slow machine cannot turn a success into one. Nothing is ever abandoned.
breaker = Breaker("soak", ignore=KeyError, max_queue=4, retry_delay=0, abandoned_after="1d", open_for="1ms")
SETTINGS = {
    "max_concurrent": ["off", SLOTS],
    "retries": [0, 2],
    "window": ["50ms", "10s"],
    "failure_rate": ["20%", "90%", "off"],
    "mode": ["enforce", "enforce", "force_closed"],
}


class Worker:
    """Counts what its targets did, which the breaker's totals must match."""

    def __init__(self, seed):
        self.random, self.counts = random.Random(seed), Counter()

    def target(self):
        roll = self.random.random()
        outcome = "successes" if roll < 0.85 else "failures" if roll < 0.97 else "ignored"
        self.counts[outcome] += 1
        if outcome != "successes":
            raise OSError if outcome == "failures" else KeyError

    def stream(self):
        self.counts["ignored"] += 1
        yield

    async def hang(self, outcome):
        self.counts[outcome] += 1
        await asyncio.Event().wait()

    def fallback(self):
        self.counts["fallbacks"] += 1

    def meddle(self):
        key = self.random.choice(list(SETTINGS))
        breaker.configure(**{key: self.random.choice(SETTINGS[key])})
        return breaker.on(self.random.choice(["started", "failure", "completed"]), lambda event: {}[id(event)])

    def in_thread(self, calls):
        wrapped, stream = breaker.wrap(fallback=self.fallback)(self.target), breaker(self.stream)
        stop = self.meddle()
        for n in range(calls):
            if n % 1000 == 20:
                stop()
            elif n % 1000 == 0 and n:
                stop = self.meddle()
            with contextlib.suppress(KeyError, OSError, RejectedError):
                if n % 20 == 0:
                    with breaker.start():
                        self.target()
                elif n % 20 == 1:
                    next(stream())
                else:
                    wrapped()
        stop()

    async def in_task(self, calls):
        for n in range(calls):
            if n % 500 == 0:
                await breaker.try_execute_async(lambda: self.hang("hangs"), timeout="1ms")
            elif n % 100 == 1:
                task = asyncio.create_task(breaker.try_execute_async(lambda: self.hang("ignored")))
                await asyncio.sleep(0)
                task.cancel()
                await asyncio.wait([task])
            else:
                await breaker.try_execute_async(self.target)


class Mix:
    """A breaker that goes through the lines of the mix, and what its callers saw."""

    CALLS_A_LINE = 4000

    def __init__(self) -> None:
        text = (Path(__file__).parents[2] / "tests/soak-mix.txt").read_text()
        self.lines = [line.split() for line in text.splitlines() if not line.startswith("#")]
        self.breaker = Breaker("mix", open_for="1ms")
        self.counts: Counter[str] = Counter()
        self.breaker.on("rejected", lambda event: self.counts.update(dry_run=int(event.dry_run)))
        self.breaker.on("hedge", lambda event: self.counts.update(hedges=int(event.attempt == 5)))
        self.breaker.on("retry", lambda event: self.counts.update(retry_factor=int(event.delay == 0.003)))
        self.breaker.on("opened", lambda event: self.counts.update([event.rule]))

    def apply(self, turn: int) -> None:
        learned = self.breaker.snapshot()
        self.counts["adaptive_limit"] += learned.usual_duration is not None and learned.usual_failure_rate is None
        self.breaker.configure(**dict(pair.split("=") for pair in self.lines[turn % len(self.lines)]))

    async def call(self) -> None:
        """Each line gets a few slow calls, then an outage, and then healthy calls."""
        turn, place = divmod(self.counts["calls"], self.CALLS_A_LINE)
        self.counts["calls"] += 1
        if place == 0:
            self.apply(turn)
        # A busy machine needs longer to start four hedges, so wait for that until it has been seen.
        wait = 0.02 if self.counts["hedges"] else 0.2
        waits = [wait] * 4 if place < 400 and place % 50 == 25 else []

        def answer() -> None:
            if 500 <= place < 550:
                raise OSError

        def sync_target() -> None:
            self.counts["targets run"] += 1
            answer()

        async def target() -> None:
            self.counts["targets run"] += 1
            await asyncio.sleep(waits.pop() if waits else 0)
            answer()

        # A sync call that waited for a slot would hold up the tasks that have the slots.
        sync = place % 4 == 0 and place > 3000 and self.breaker.snapshot().in_flight < 3
        began = time.monotonic()
        result = self.breaker.try_execute(sync_target) if sync else await self.breaker.try_execute_async(target)
        self.counts.update({"attempts": result.attempts, result.status: 1})
        self.counts["slow ok"] += result.status == "ok" and time.monotonic() - began >= 0.005
        if result.status == "rejected":
            # Or one open period would take the rest of the line's calls.
            await asyncio.sleep(0.001)

    async def run(self, lines: int) -> None:
        async def caller() -> None:
            for _ in range(lines * self.CALLS_A_LINE // 4):
                await self.call()

        await asyncio.gather(*(caller() for _ in range(4)))

    def check(self) -> None:
        counts, end = self.counts, self.breaker.snapshot()
        assert end.successes + end.failures + end.ignored == counts["attempts"], (end, counts)
        assert (end.in_flight, end.queued) == (0, 0), end
        # A value that comes late reaches its caller, but is counted as a timeout.
        assert 0 <= counts["ok"] - end.successes <= counts["slow ok"], (end, counts)
        # An attempt that ends during its injected delay runs no target either.
        not_run = counts["attempts"] - counts["targets run"]
        assert 0 <= not_run - end.injected_failures <= end.injected_delays, (end, counts)
        assert all([end.hedges, end.ignored, end.timeouts, end.injected_failures, end.injected_delays]), end
        for effect in ("failure_score", "adaptive_limit", "dry_run", "hedges", "retry_factor"):
            assert counts[effect], (effect, counts)
        self.breaker.configure(mode="force_closed", adaptive_limit=False, max_concurrent=1)
        self.breaker.start().success()
        print(f"The mix adds up: {counts['attempts']} attempts, {end.hedges} hedges, {end.rejected} rejections")


async def tasks(worker, calls):
    await asyncio.gather(*(worker.in_task(calls // TASKS) for _ in range(TASKS)))


def peak_memory():
    gc.collect()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


warnings.simplefilter("ignore", RuntimeWarning)
workers, peaks = [Worker(seed) for seed in range(THREADS + 1)], []
share = int(sys.argv[1]) // ROUNDS // len(workers)
mix = Mix()
with ThreadPoolExecutor(THREADS) as pool:
    for _ in range(ROUNDS):
        running = [pool.submit(worker.in_thread, share) for worker in workers[1:]]
        asyncio.run(tasks(workers[0], share))
        for future in running:
            future.result()
        asyncio.run(mix.run(lines=max(2, share // 25_000)))
        peaks.append(peak_memory())

counts, snapshot = sum((worker.counts for worker in workers), Counter()), breaker.snapshot()
# A hang is a timeout, unless the other threads kept its loop from running, and then it is ignored.
hangs = counts.pop("hangs")
assert hangs / 2 < snapshot.timeouts <= hangs, (snapshot, hangs)
counts.update(failures=snapshot.timeouts, ignored=hangs - snapshot.timeouts)
assert {name: getattr(snapshot, name) for name in counts} == counts, (snapshot, counts)
assert (snapshot.in_flight, snapshot.queued) == (0, 0), snapshot
breaker.configure(max_concurrent=SLOTS, mode="force_closed")
permits = [breaker.start() for _ in range(SLOTS)]
assert peaks[-1] <= peaks[ROUNDS // 2] * 1.1, peaks
mix.check()
print(f"The totals add up: {dict(counts)}, {snapshot.timeouts} timeouts, {snapshot.rejected} rejections")
print(f"Peak memory after each round: {peaks}")
