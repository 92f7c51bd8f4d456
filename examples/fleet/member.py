"""One process of a fleet. Usage: member.py CONFIG NAME

It answers each line of input (`ready`, `state`, `trip`, `reset` or `call URL`) with one line,
and prints `event KIND` whenever its breaker has news.
"""

import sys
from urllib.request import urlopen

from libbreaker import Registry

registry = Registry.load(sys.argv[1])
for kind in ("opened", "closed", "store_error"):
    registry.on(kind, lambda event: say(f"event {event.kind}"))


def say(line: str) -> None:
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


breaker = registry.get(sys.argv[2])
for line in sys.stdin:
    match line.split():
        case ["call", url]:
            say(breaker.try_execute(lambda url=url: urlopen(url).read()).status)
        case ["ready"]:
            say(str(registry.ready()).lower())
        case [command]:
            {"trip": breaker.trip, "reset": breaker.reset}.get(command, lambda: None)()
            say(breaker.state)
