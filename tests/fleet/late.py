"""Makes a breaker late, in one of several ways, and prints how many of 50 calls it rejects."""

import os
import sys

from libbreaker import Registry

registry, way = Registry.load(os.environ["CONFIG"]), sys.argv[1]
if "ready" in way:
    assert registry.ready()
if "fork" in way and os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
breaker = registry.get("api")
print([breaker.try_execute(lambda: None).status for _ in range(50)].count("rejected"))
