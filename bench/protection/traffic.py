"""Seeded traffic for the protection comparison, and the score of each breaker's replay of it.

`traffic.py write FOLDER` makes the .trace files. A trace is little-endian int32 triples in time order:
millisecond, step (0 succeeds, 1 fails, 2 starts) and call number.
A replayer writes TRACE.BREAKER.ran beside each: one byte a call, 1 if the call reached the dependency.
`traffic.py score FOLDER` prints the results as JSON.
"""

import json
import random
import struct
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import compress
from pathlib import Path
from typing import NamedTuple

SUCCEED, FAIL, START = range(3)
# Calls a second, and the number of seeds that it takes to smooth out chance at that rate.
SEEDS = {1: 50, 100: 10, 5000: 1}
RUN_SECONDS = 130


class Dependency(NamedTuple):
    failing: float = 0.0
    failure_ms: int = 2
    success_ms: int = 50


def slow_recovery(progress: float) -> Dependency:
    return Dependency(failing=min(1, 2 * (1 - progress)))


class Scenario(NamedTuple):
    # The dependency during the incident, by the share of the incident that has passed.
    incident: Callable[[float], Dependency]
    seconds: float = 40
    usual: Dependency = Dependency()


NOISY = Dependency(failing=0.1, success_ms=400)
SCENARIOS = {
    "background errors": Scenario(lambda _: NOISY, usual=NOISY),
    "blip": Scenario(lambda _: Dependency(failing=1), seconds=0.5),
    "brownout": Scenario(lambda _: Dependency(failing=0.7, success_ms=400)),
    "outage": Scenario(lambda _: Dependency(failing=1)),
    "hang": Scenario(lambda _: Dependency(failing=1, failure_ms=15_000)),
    "slow recovery": Scenario(slow_recovery),
}


def runs(folder: Path) -> Iterator[tuple[str, int, Path]]:
    for name in SCENARIOS:
        for rate, seeds in SEEDS.items():
            for seed in range(seeds):
                yield name, rate, folder / f"{name.replace(' ', '-')}-{rate}-{seed}.trace"


def write(scenario: Scenario, rate: int, trace: Path) -> None:
    chance = random.Random(trace.name)
    # The incident moves and stretches with the seed, so that it suits nobody's open period.
    begins = chance.uniform(15, 20)
    lasts = scenario.seconds * chance.uniform(0.85, 1.15)
    steps: list[tuple[int, int, int]] = []
    down = bytearray()
    now = 0.0
    while (now := now + chance.expovariate(rate)) < RUN_SECONDS:
        progress = (now - begins) / lasts
        dependency = scenario.incident(progress) if 0 <= progress < 1 else scenario.usual
        fails = chance.random() < dependency.failing
        took = dependency.failure_ms if fails else round(dependency.success_ms * chance.uniform(0.5, 1.5))
        start, call = int(now * 1000), len(down)
        steps += (start, START, call), (start + took, FAIL if fails else SUCCEED, call)
        down.append(dependency.failing >= 0.5)
    trace.write_bytes(b"".join(struct.pack("<3i", *step) for step in sorted(steps)))
    trace.with_suffix(".down").write_bytes(down)


def score(folder: Path) -> list[dict[str, object]]:
    tallies: dict[tuple[str, int, str], Counter[str]] = {}
    for name, rate, trace in runs(folder):
        down = trace.with_suffix(".down").read_bytes()
        for replay in sorted(folder.glob(f"{trace.name}.*.ran")):
            ran = replay.read_bytes()
            assert len(ran) == len(down), f"{replay} is not of this trace"
            healthy, let_through = down.count(0), sum(compress(ran, down))
            tallies.setdefault((name, rate, replay.suffixes[-2][1:]), Counter()).update(
                healthy=healthy,
                refused=healthy - (sum(ran) - let_through),
                down=down.count(1),
                let_through=let_through,
            )
    return [
        {"scenario": name, "rate": rate, "breaker": breaker, **tally}
        for (name, rate, breaker), tally in tallies.items()
    ]


if __name__ == "__main__":
    command, folder = sys.argv[1], Path(sys.argv[2])
    if command == "write":
        for name, rate, trace in runs(folder):
            write(SCENARIOS[name], rate, trace)
    else:
        json.dump(score(folder), sys.stdout, indent=1)
