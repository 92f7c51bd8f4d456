"""A Node and a Python process share one breaker through a folder, and an operator steers it.

`make demo-fleet` runs it. Usage: demo.py BREAKER_COMMAND
"""

import json
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import Dependency, Member

MARKS = {"ok": ".", "failed": "x", "rejected": "-"}

with ExitStack() as stack:
    folder = Path(stack.enter_context(TemporaryDirectory()))
    api = stack.enter_context(closing(Dependency()))
    config, store = folder / "breakers.json", (folder / "store").as_uri()
    config.write_text(json.dumps({"store": store, "defaults": {"failure_count": 6, "open_for": "1s"}}))
    members = [stack.enter_context(closing(Member(host, config, "api"))) for host in ("node", "python")]
    for member in members:
        member.ask("ready")

    def traffic(title: str, rounds: int) -> None:
        before, marks = api.requests(), dict.fromkeys(members, "")
        for _ in range(rounds):
            time.sleep(0.11)
            for member in members:
                marks[member] += MARKS[member.ask(f"call {api.url}/api")]
        print(f"\n{title}")
        for member in members:
            print(f"  {member.host:7}{marks[member]:27}{member.ask('state')}")
        print(f"  The server saw {api.requests() - before} of {2 * rounds} calls.")

    def breaker(line: str) -> None:
        print(f"\n$ breaker {line}", flush=True)
        subprocess.run([sys.argv[1], "--config", config, *shlex.split(line)], check=True)

    print("Six failures between them open both.    . ok   x failed   - rejected")
    traffic("The server is healthy", 3)
    api.control("health/down")
    traffic("It goes down: they open together, then send one probe a second between them", 25)
    breaker("list")
    breaker("why api")
    api.control("health/up")
    traffic("It is back: one probe closes both", 20)
    breaker("open api --for 20min --note 'Planned maintenance'")
    traffic("Whoever is on call has stopped the calls", 5)
    breaker("close api")
    traffic("And has let them through again", 5)
    breaker("log")
