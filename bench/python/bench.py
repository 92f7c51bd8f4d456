"""Times libbreaker beside circuitbreaker, turn and turn about, and writes the rows as JSON to the given file."""

import asyncio
import contextlib
import json
import statistics
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import circuitbreaker

from libbreaker import Breaker

CALLS, ROUNDS = 20_000, 21
PEER = f"circuitbreaker {version('circuitbreaker')}"
NEVER_OPENS = {"failure_rate": "off", "failing_for": "off"}


def work(value):
    return value


async def async_work(value):
    return value


def broken(value):
    raise ConnectionError


def timer(function, errors=()):
    def run():
        start = time.perf_counter_ns()
        for n in range(CALLS):
            try:  # noqa: SIM105 - contextlib.suppress would cost more than the call
                function(n)
            except errors:
                pass
        return (time.perf_counter_ns() - start) / CALLS

    return run


def async_timer(function):
    async def run():
        start = time.perf_counter_ns()
        for n in range(CALLS):
            await function(n)
        return (time.perf_counter_ns() - start) / CALLS

    return lambda: asyncio.run(run())


def peer(**options):
    return circuitbreaker.CircuitBreaker(**options)


def compare(case, ours, theirs, target=None, peer_name=PEER):
    times = [(ours(), theirs()) for _ in range(ROUNDS)]
    return {
        "host": "Python",
        "case": case,
        "peer": peer_name,
        "ours_ns": statistics.median(ours for ours, _ in times),
        "peer_ns": statistics.median(theirs for _, theirs in times),
        "target": target,
    }


def calls():
    yield compare("healthy call", timer(Breaker("b")(work)), timer(peer()(work)), 4)
    yield compare("healthy async call", async_timer(Breaker("b")(async_work)), async_timer(peer()(async_work)), 2)

    ours, theirs = Breaker("b", **NEVER_OPENS)(broken), peer(failure_threshold=sys.maxsize)(broken)
    yield compare("failing call", timer(ours, ConnectionError), timer(theirs, ConnectionError), 1)

    ours = Breaker("b", consecutive_failures=1, open_for=3600)(broken)
    theirs = peer(failure_threshold=1, recovery_timeout=3600)(broken)
    for function in ours, theirs:
        with contextlib.suppress(ConnectionError):
            function(0)
    yield compare("rejected call", timer(ours, Exception), timer(theirs, Exception), 1)

    # The peer has none of these settings, so it stays bare.
    bare, bare_async = timer(peer()(work)), async_timer(peer()(async_work))
    yield compare("healthy call, timeout", timer(Breaker("b", timeout=60)(work)), bare)
    yield compare("healthy async call, timeout", async_timer(Breaker("b", timeout=60)(async_work)), bare_async)
    yield compare("healthy call, timeout and histogram", timer(Breaker("b", timeout=60, histogram=True)(work)), bare)
    ours = Breaker("b", timeout=60, retries=2, max_concurrent=100, histogram=True)(work)
    yield compare("healthy call, timeout, retries, bulkhead and histogram", timer(ours), bare, 2)
    for kind, target in ("success", 1), ("failure", 4):
        heard = Breaker("b")
        heard.on(kind, work)
        yield compare(f"healthy call, {kind} listener", timer(heard(work)), bare, target)

    ours, plain = Breaker("b", preset="adaptive")(work), Breaker("b")(work)
    yield compare("healthy call, adaptive preset", timer(ours), timer(plain), 0.6, "our defaults")


def in_new_process(code):
    return float(subprocess.check_output([sys.executable, "-c", code]))


def footprint():
    code = "import time; t = time.perf_counter(); import libbreaker; print((time.perf_counter() - t) * 1000)"
    value = statistics.median(in_new_process(code) for _ in range(5))
    yield {"host": "Python", "case": "import", "value": value, "unit": "ms"}

    for count in 10_000, 100_000:
        code = f"""if True:
            import mmap, libbreaker
            def resident(): return int(open("/proc/self/statm").read().split()[1]) * mmap.PAGESIZE
            before = resident()
            breakers = [libbreaker.Breaker(f"breaker-{{n}}") for n in range({count})]
            print((resident() - before) / {count})
        """
        case = f"memory of an idle breaker, among {count:,}"
        yield {"host": "Python", "case": case, "value": in_new_process(code), "unit": "bytes"}


if __name__ == "__main__":
    rows = [*calls(), *footprint()]
    for row in rows:
        print(*(round(value, 1) if isinstance(value, float) else value for value in row.values() if value), sep="\t")
    Path(sys.argv[1]).write_text(json.dumps(rows, indent=2) + "\n")
