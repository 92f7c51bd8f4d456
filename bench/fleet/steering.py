"""How quickly the `breaker` command reads and reaches a fleet, on each store. Usage: steering.py RESULTS COMMAND"""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from processes import Member, Redis, wait_until

from libbreaker import Registry

Row = dict[str, object]
HOSTS = ["python"] * 8 + ["node"] * 8 + ["java"] * 4
ROUNDS = 10


def measure(case: str, value: float, unit: str = "ms") -> Row:
    return {"host": "Fleet", "case": case, "value": value, "unit": unit}


def breaker(store: str, line: str) -> str:
    return subprocess.check_output([sys.argv[2], "--store", store, *line.split()], text=True)


def reach(members: list[Member], store: str, line: str, event: str) -> float:
    """Milliseconds from before the command starts until the last member has told us of the event."""
    start = time.monotonic()
    breaker(store, line)
    wait_until(lambda: all(max(member.times(event), default=0) > start for member in members))
    return (max(member.times(event)[-1] for member in members) - start) * 1000


def spread(kind: str, store: str, folder: Path) -> list[Row]:
    config = folder / "breakers.json"
    config.write_text(json.dumps({"store": store}))
    opens, sets = [], []
    with ExitStack() as stack:
        members = [stack.enter_context(closing(Member(host, config, "api"))) for host in HOSTS]
        wait_until(lambda: all(member.ask("ready") == "true" for member in members))
        for _ in range(ROUNDS):
            opens.append(reach(members, store, "open api --for 1h", "opened"))
            reach(members, store, "close api", "closed")
            sets.append(reach(members, store, "set api mode=force_open --for 1h", "opened"))
            reach(members, store, "unset api", "closed")
    case = f"reaches {len(HOSTS)} processes in three languages, {kind}, slowest of {ROUNDS}"
    return [measure(f"`open` {case}", max(opens)), measure(f"`set` {case}", max(sets))]


def listing(kind: str, store: str) -> Row:
    """Each of four members has just made a call through each breaker."""
    with ExitStack() as stack:
        config = {"store": store, "defaults": {"window": "10min"}}
        registries = [stack.enter_context(closing(Registry(config))) for _ in range(4)]
        for registry in registries:
            for index in range(10_000):
                registry.get(f"host{index}.example.com").execute(lambda: None)
            wait_until(registry.ready)
        times = []
        for _ in range(5):
            start = time.monotonic()
            listed = breaker(store, "list")
            times.append((time.monotonic() - start) * 1000)
            assert listed.count(".example.com") == 10_000
    return measure(f"`list` of 10,000 breakers with four members each, {kind}", median(times))


def idle(kind: str, store: str) -> Row:
    with closing(Registry({"store": store})) as registry:
        registry.get("idle")
        wait_until(registry.ready)
        time.sleep(0.5)
        before = time.process_time()
        time.sleep(11)
        return measure(f"processor time of an idle member, {kind}", (time.process_time() - before) / 11 * 100, "%")


def main() -> None:
    rows = []
    with TemporaryDirectory() as name, closing(Redis(folder := Path(name))) as redis:
        for kind, store in [("on Redis", redis.url), ("in a folder", (folder / "store").as_uri())]:
            rows += [idle(kind, store), *spread(kind, store, folder), listing(kind, store)]
    Path(sys.argv[1]).write_text(json.dumps(rows))


main()
