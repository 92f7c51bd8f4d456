"""A Node and a Python process share one breaker through Redis. `make demo-fleet` runs it."""

import json
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import Dependency, Member, Redis

MARKS = {"ok": ".", "failed": "x", "rejected": "-"}

with ExitStack() as stack:
    folder = Path(stack.enter_context(TemporaryDirectory()))
    redis = stack.enter_context(closing(Redis(folder)))
    api = stack.enter_context(closing(Dependency()))
    config = folder / "breakers.json"
    config.write_text(json.dumps({"store": redis.url, "defaults": {"failure_count": 6, "open_for": "1s"}}))
    members = [stack.enter_context(closing(Member(host, config, "api"))) for host in ("node", "python")]
    for member in members:
        member.ask("ready")

    print("Six failures between them open both.    . ok   x failed   - rejected")
    for title, health, rounds in [
        ("The server is healthy", "up", 3),
        ("It goes down: they open together, then send one probe a second between them", "down", 25),
        ("It is back: one probe closes both", "up", 20),
    ]:
        api.control(f"health/{health}")
        before, marks = api.requests(), dict.fromkeys(members, "")
        for _ in range(rounds):
            for member in members:
                marks[member] += MARKS[member.ask(f"call {api.url}/api")]
            time.sleep(0.11)
        print(f"\n{title}")
        for member in members:
            print(f"  {member.host:7}{marks[member]:27}{member.ask('state')}")
        print(f"  The server saw {api.requests() - before} of {2 * rounds} calls.")
