"""Members in Python, Node and Java keep calling while their dependency fails and recovers, time after time.

The command takes them through the options of tests/soak-mix.txt. A member in C makes no calls, so only the store
can change its state.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pytest
from processes import MEMBERS, Member, wait_until
from stores import on_both_stores

from conftest import Fleet

HERE = Path(__file__).parent
MIX = [line.split() for line in (HERE.parent / "soak-mix.txt").read_text().splitlines() if not line.startswith("#")]
NAMES = [f"api-{number}" for number in range(12)]
ROUNDS, OUTAGES_A_LINE = 3, 6
MIB = 2**20


class Usage(NamedTuple):
    memory: int
    threads: int
    descriptors: int


@pytest.fixture(scope="module")
def busy_hosts(tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    classes = tmp_path_factory.mktemp("classes")
    subprocess.run(["javac", "-Xlint:all", "-Werror", "-d", classes, HERE / "BusyMember.java"], check=True)
    # Heaps of a fixed size keep the collectors' own growth out of the measurement.
    java = "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms32m -Xmx32m -XX:+AlwaysPreTouch"
    commands = {
        "busy python": [sys.executable, HERE / "busy_member.py"],
        "busy node": ["node", "--expose-gc", "--max-semi-space-size=1", HERE / "busy_member.mjs"],
        "busy java": [*java.split(), "-cp", f"{os.environ['CLASSPATH']}:{classes}", "BusyMember"],
    }
    MEMBERS.update(commands)
    return list(commands)


def ask_all(members: list[Member], command: str) -> list[str]:
    for member in members:
        member.tell(command)
    return [member.answers.get(timeout=30) for member in members]


def command_each(fleet: Fleet, verb: str, *words: str) -> None:
    with ThreadPoolExecutor(len(NAMES)) as pool:
        list(pool.map(lambda name: fleet.command(verb, name, *words), NAMES))


def usage_of(member: Member) -> Usage:
    process = Path(f"/proc/{member.process.pid}")
    memory = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return Usage(memory, len(os.listdir(process / "task")), len(os.listdir(process / "fd")))


def size_of_store(fleet: Fleet) -> int:
    if fleet.redis:
        add_up = """local sum = 0
            for _, key in ipairs(redis.call('keys', '*')) do
                sum = sum + (redis.call('memory', 'usage', key, 'samples', 0) or 0)
            end
            return sum"""
        return int(fleet.redis.cli("eval", add_up, 0))
    size = 0
    for path in fleet.store.path.iterdir():
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size


def check_totals(member: Member, totals: dict[str, int]) -> None:
    about = (member.host, totals)
    print(*about)
    assert totals["successes"] + totals["failures"] + totals["ignored"] == totals["attempts"], about
    assert (totals["in_flight"], totals["queued"]) == (0, 0), about
    # A value that comes late reaches its caller, but is counted as a timeout.
    assert 0 <= totals["values"] - totals["successes"] <= totals["timeouts"], about
    # An attempt that ends during its injected delay runs no target either.
    cut_short = totals["attempts"] - totals["targets_run"] - totals["injected_failures"]
    assert 0 <= cut_short <= totals["injected_delays"], about
    assert all(totals[name] for name in ("hedges", "timeouts", "injected_failures", "injected_delays")), about
    assert {kind for kind, _ in member.events} == {"adaptive_circuit", "dry_run", "hedges", "retry_factor"}, about


def check_usage(member: Member, usages: tuple[Usage, ...]) -> None:
    """By half time the store's history is full, so the second half must need no more than the first."""
    half = len(usages) // 2
    warm, peak = (Usage(*map(max, zip(*part, strict=True))) for part in (usages[:half], usages[half:]))
    print(f"{member.host}: at most {warm} in the first half, and {peak} in the second")
    about = (member.host, usages)
    assert peak.memory <= warm.memory * 1.1 + 2 * MIB, about
    # Pools of workers follow the load, and a folder's file may be open twice while it is replaced.
    assert peak.threads <= warm.threads * 1.5 + 2, about
    assert peak.descriptors <= warm.descriptors + 2, about


def check_store(fleet: Fleet, sizes: list[int]) -> None:
    half = len(sizes) // 2
    print(f"The store took at most {max(sizes[:half])} bytes in the first half, and {max(sizes[half:])} in the second")
    if fleet.redis:
        assert max(sizes[half:]) <= max(sizes[:half]) * 1.2, sizes
    else:
        # The journal grows to twice its length and is then rewritten, so its low points tell.
        assert min(sizes[-half // 2 :]) <= max(sizes[:half]) and max(sizes) < 4 * MIB, sizes


@on_both_stores
def test_a_busy_fleet_agrees_and_stays_small(fleet: Fleet, busy_hosts: list[str]) -> None:
    options = {"open_for": "20ms", "probe_lease": "100ms", "sync_interval": "20ms", "window": "1s"}
    busy = fleet.add(*busy_hosts, name=",".join(NAMES), **options)
    [idle] = fleet.add("c", name=NAMES[0], **options)
    members = [*busy, idle]

    def states() -> set[str]:
        return {idle.ask("state"), *" ".join(ask_all(busy, "states")).split()}

    usages, sizes = [], []
    for line in MIX * ROUNDS:
        command_each(fleet, "set", *line, "--for", "1h")
        for _ in range(OUTAGES_A_LINE):
            ask_all(busy, "down")
            wait_until(lambda: "closed" not in states())
            ask_all(busy, "up")
            wait_until(lambda: states() == {"closed"})
            sizes.append(size_of_store(fleet))
        fleet.sync(members)
        usages.append([usage_of(member) for member in members])

    for member, answer in zip(busy, ask_all(busy, "stop"), strict=True):
        check_totals(member, json.loads(answer))
    for member, its_usages in zip(members, zip(*usages, strict=True), strict=True):
        check_usage(member, its_usages)
    check_store(fleet, sizes)
    assert len(idle.times("opened")) >= len(MIX) * ROUNDS * OUTAGES_A_LINE

    # After all that, they still act as one, and the store counts each of their calls once.
    command_each(fleet, "set", "mode=enforce", "window=1h", "--for", "1h")
    command_each(fleet, "open", "--for", "1h")
    wait_until(lambda: states() == {"open"})
    command_each(fleet, "close")
    wait_until(lambda: states() == {"closed"})
    for _ in range(50):
        assert set(" ".join(ask_all(busy, "call")).split()) == {"ok"}
    fleet.sync(members)
    listed = {each["name"]: (each["state"], each["calls"]) for each in fleet.command("list")["breakers"]}
    assert listed == dict.fromkeys(NAMES, ("closed", 50 * len(busy)))
    assert [(member.leave(), member.times("store_error")) for member in members] == [(0, [])] * len(members)
