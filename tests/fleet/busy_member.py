"""A member that keeps calling through its breakers, for soak_mix.py. Usage: busy_member.py CONFIG NAME,NAME...

It answers each line of input with one line:
`down` and `up` set the health of its dependency, `states` gives its breakers' states, `ready` is the registry's,
`stop` ends the calls and gives the totals as JSON, and `call` makes one healthy call through each breaker.
It prints `event NAME` for each `store_error`, and the first time that it sees each option take effect.
"""

import asyncio
import json
import sys
from collections import Counter
from itertools import count

from libbreaker import Breaker, Registry

TOTALS = "successes failures timeouts ignored hedges injected_failures injected_delays in_flight queued"

registry = Registry.load(sys.argv[1])
breakers = [registry.get(name) for name in sys.argv[2].split(",")]
counts: Counter[str] = Counter()
effects: set[str] = set()
down = stopped = False


def say(line: str) -> None:
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def note(option: str, took_effect: bool) -> None:
    if took_effect and option not in effects:
        effects.add(option)
        say(f"event {option}")


registry.on("store_error", lambda event: say("event store_error"))
registry.on("rejected", lambda event: note("dry_run", event.dry_run))
registry.on("hedge", lambda event: note("hedges", event.attempt == 5))
registry.on("retry", lambda event: note("retry_factor", event.delay == 0.003))
registry.on("opened", lambda event: note("adaptive_circuit", event.rule == "failure_score"))


async def keep_calling(breaker: Breaker) -> None:
    waits: list[float] = []

    async def target() -> None:
        counts["targets_run"] += 1
        if down:
            raise OSError
        if waits:
            await asyncio.sleep(waits.pop())

    for number in count():
        if stopped:
            return
        waits[:] = [0.1] * 4 if number % 50 == 0 else []
        result = await breaker.try_execute_async(target)
        counts.update(attempts=result.attempts, values=int(result.status == "ok"))
        await asyncio.sleep(0.005)


async def main() -> None:
    global down, stopped
    callers = asyncio.gather(*map(keep_calling, breakers))
    while command := (await asyncio.to_thread(sys.stdin.readline)).strip():
        if command == "states":
            say(" ".join(breaker.state for breaker in breakers))
        elif command == "ready":
            say(str(await asyncio.to_thread(registry.ready)).lower())
        elif command == "call":
            say(" ".join(breaker.try_execute(lambda: None).status for breaker in breakers))
        elif command == "stop":
            stopped = True
            await callers
            for snapshot in (breaker.snapshot() for breaker in breakers):
                counts.update({name: getattr(snapshot, name) for name in TOTALS.split()})
            say(json.dumps(counts))
        else:
            down = command == "down"
            say(command)


asyncio.run(main())
