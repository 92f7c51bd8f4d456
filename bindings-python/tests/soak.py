"""Makes the given number of mixed calls from threads and tasks, then checks the totals, the slots and the memory."""

import asyncio
import contextlib
import gc
import random
import resource
import sys
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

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


async def tasks(worker, calls):
    await asyncio.gather(*(worker.in_task(calls // TASKS) for _ in range(TASKS)))


def peak_memory():
    gc.collect()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


warnings.simplefilter("ignore", RuntimeWarning)
workers, peaks = [Worker(seed) for seed in range(THREADS + 1)], []
share = int(sys.argv[1]) // ROUNDS // len(workers)
with ThreadPoolExecutor(THREADS) as pool:
    for _ in range(ROUNDS):
        running = [pool.submit(worker.in_thread, share) for worker in workers[1:]]
        asyncio.run(tasks(workers[0], share))
        for future in running:
            future.result()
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
print(f"The totals add up: {dict(counts)}, {snapshot.timeouts} timeouts, {snapshot.rejected} rejections")
print(f"Peak memory after each round: {peaks}")
