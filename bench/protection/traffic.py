"""Write the seeded traffic of the circuit comparison.

Usage: traffic.py FOLDER

A .trace file is little-endian int32 triples in time order: millisecond, step (0 succeeds, 1 fails, 2 starts) and
call number. Its .down file has one byte a call: 1 if the dependency was down when the call began.
A replayer writes TRACE.BREAKER.ran beside them, also one byte a call: 1 if the call reached the dependency.
"""

import math
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

SUCCEED, FAIL, START = range(3)
# Calls a second, and the number of seeds that it takes to smooth out chance at that rate.
SEEDS = {1: 100, 20: 20, 1000: 4}
CLIENT_GIVES_UP_MS = 15_000

# Draws the milliseconds that one call takes.
Latency = Callable[[Random], float]


def exactly(ms: float) -> Latency:
    return lambda _: ms


def about(ms: float) -> Latency:
    return lambda chance: ms * chance.uniform(0.5, 1.5)


def long_tail(chance: Random) -> float:
    return 50 * chance.lognormvariate(0, 1.2)


class Dependency(NamedTuple):
    failing: float = 0.0
    failure: Latency = exactly(2)
    success: Latency = about(50)


WELL = Dependency()
DOWN = Dependency(failing=1)
NOISY = Dependency(failing=0.1, success=about(400))
SLOW = Dependency(success=about(2000))

# The dependency during the trouble, by the share of the trouble that has passed.
Trouble = Callable[[float], Dependency]


def steadily(dependency: Dependency) -> Trouble:
    return lambda _: dependency


def slow_recovery(progress: float) -> Dependency:
    return Dependency(failing=min(1, 2 * (1 - progress)))


def flapping(progress: float) -> Dependency:
    return WELL if int(9 * progress) % 2 else DOWN


class Scenario(NamedTuple):
    trouble: Trouble
    usual: Dependency = WELL
    trouble_seconds: float = 40
    run_seconds: float = 130


def always(dependency: Dependency) -> Scenario:
    return Scenario(steadily(dependency), usual=dependency)


SCENARIOS = {
    "10% background errors": always(NOISY),
    "25% background errors": always(NOISY._replace(failing=0.25)),
    "long-tailed latency": always(Dependency(success=long_tail)),
    "slow but well": Scenario(steadily(SLOW)),
    "blip": Scenario(steadily(DOWN), trouble_seconds=0.5),
    "5 s outage": Scenario(steadily(DOWN), trouble_seconds=5),
    "outage": Scenario(steadily(DOWN)),
    "10 min outage": Scenario(steadily(DOWN), trouble_seconds=600, run_seconds=780),
    "outage over noise": Scenario(steadily(DOWN), usual=NOISY),
    "slow service goes down": Scenario(steadily(DOWN), usual=SLOW),
    "slow failures": Scenario(steadily(Dependency(failing=1, failure=about(3000)))),
    "hang": Scenario(steadily(Dependency(failing=1, failure=exactly(math.inf)))),
    "brownout": Scenario(steadily(Dependency(failing=0.7, success=about(400)))),
    "flapping": Scenario(flapping, trouble_seconds=72),
    "slow recovery": Scenario(slow_recovery),
}


class Run(NamedTuple):
    scenario: str
    rate: int
    seed: int
    trace: Path


def runs(folder: Path) -> Iterator[Run]:
    for name in SCENARIOS:
        stem = name.replace("%", "").replace(" ", "-")
        for rate, seeds in SEEDS.items():
            for seed in range(seeds):
                yield Run(name, rate, seed, folder / f"{stem}-{rate}-{seed}.trace")


def write(run: Run) -> None:
    scenario, chance = SCENARIOS[run.scenario], Random(run.trace.name)
    # The trouble moves and stretches with the seed, so that it suits nobody's open period.
    # Each seed takes its own part of the range of lengths, so that even a few seeds cover it.
    begins = chance.uniform(15, 20)
    lasts = scenario.trouble_seconds * (0.85 + 0.3 * (run.seed + chance.random()) / SEEDS[run.rate])
    steps: list[tuple[int, int, int]] = []
    down = bytearray()
    now = 0.0
    while (now := now + chance.expovariate(run.rate)) < scenario.run_seconds:
        progress = (now - begins) / lasts
        dependency = scenario.trouble(progress) if 0 <= progress < 1 else scenario.usual
        fails = chance.random() < dependency.failing
        took = (dependency.failure if fails else dependency.success)(chance)
        if took >= CLIENT_GIVES_UP_MS:
            fails, took = True, CLIENT_GIVES_UP_MS
        start, call = int(now * 1000), len(down)
        steps += (start, START, call), (start + math.ceil(took), FAIL if fails else SUCCEED, call)
        down.append(dependency.failing >= 0.5)
    run.trace.write_bytes(b"".join(struct.pack("<3i", *step) for step in sorted(steps)))
    run.trace.with_suffix(".down").write_bytes(down)


if __name__ == "__main__":
    for each in runs(Path(sys.argv[1])):
        write(each)
