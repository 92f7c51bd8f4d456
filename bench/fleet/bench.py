"""What a store costs a call, and what a process costs the store. Usage: bench.py RESULTS"""

import json
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import timeit

from processes import Redis, wait_until

from libbreaker import Registry, RejectedError

Row = dict[str, object]


def overhead(host: str, store: str, shared: float, alone: float) -> Row:
    case = f"healthy call with {'a folder' if store.startswith('file') else 'Redis'} as the store"
    return {"host": host, "case": case, "peer": "no store", "ours_ns": shared, "peer_ns": alone, "target": 0.83}


def measure(case: str, value: float, unit: str) -> Row:
    return {"host": "Fleet", "case": case, "value": value, "unit": unit}


def python_call(store: str) -> Row:
    with closing(Registry({"store": store})) as registry:
        calls = [source.get("bench")(lambda: None) for source in (registry, Registry())]
        rounds = [[timeit(call, number=1_000_000) * 1000 for call in calls] for _ in range(9)]
    return overhead("Python", store, *map(median, zip(*rounds, strict=True)))


def node_call(store: str) -> Row:
    output = subprocess.check_output(["node", Path(__file__).with_name("bench.mjs"), store])
    return overhead("Node", store, *json.loads(output))


def usage(redis: Redis) -> tuple[float, float]:
    """The commands that clients have sent, and the processor time that the server has used."""
    info = dict(line.split(":", 1) for line in redis.cli("info", "all").split() if ":" in line)
    ours = (info.get(f"cmdstat_{name}", "calls=0") for name in ("eval", "evalsha", "xread", "xrevrange"))
    commands = sum(int(stats.split(",")[0].removeprefix("calls=")) for stats in ours)
    return commands, float(info["used_cpu_sys"]) + float(info["used_cpu_user"])


def load(redis: Redis, members: int, breakers: int, rate: int, seconds: float) -> tuple[float, float]:
    """Commands and processor time per second for each member, whose breakers each see `rate` calls a second."""
    registries = [Registry({"store": redis.url}) for _ in range(members)]
    calls = [registry.get(f"b{index}")(lambda: None) for registry in registries for index in range(breakers)]
    wait_until(lambda: all(registry.ready() for registry in registries))
    time.sleep(0.2)
    before, start, made = usage(redis), time.monotonic(), 0
    while (elapsed := time.monotonic() - start) < seconds:
        for _ in range(made, int(elapsed * rate)):
            for call in calls:
                call()
        made = int(elapsed * rate)
        time.sleep(0.005)
    commands, processor = ((now - then) / elapsed / members for now, then in zip(usage(redis), before, strict=True))
    for registry in registries:
        registry.close()
    return commands, processor


def claim_wait(redis: Redis) -> Row:
    with closing(Registry({"store": redis.url})) as registry:
        breaker = registry.get("frozen")
        breaker.trip("500ms")
        registry.ready()
        redis.process.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        start = time.monotonic()
        with suppress(RejectedError):
            breaker.execute(lambda: None)
        waited = time.monotonic() - start
        redis.process.send_signal(signal.SIGCONT)
    return measure("a probe's wait for a frozen store", waited * 1000, "ms")


def main() -> None:
    with TemporaryDirectory() as folder, closing(Redis(Path(folder))) as redis:
        rows = [measure("an idle process", load(redis, 1, 10, 0, 11)[0], "commands/s")]
        stores = redis.url, Path(folder, "store").as_uri()
        rows += [*map(python_call, stores), *map(node_call, stores), claim_wait(redis)]
        for breakers, rate in [(1, 100), (1, 100_000), (100, 100)]:
            case = f"a process with {breakers} breaker(s) at {rate:,} calls/s each"
            rows.append(measure(case, load(redis, 1, breakers, rate, 2)[0], "commands/s"))
        for breakers in (1, 10):
            case = f"busy processes that fill one core of Redis, with {breakers} breaker(s) each"
            rows.append(measure(case, 1 / load(redis, 100, breakers, 50, 3)[1], "processes"))
    Path(sys.argv[1]).write_text(json.dumps(rows))


main()
