import asyncio
from importlib import metadata, resources

import libbreaker

breaker = libbreaker.Breaker("installed", consecutive_failures=1, timeout="1min")
assert asyncio.run(breaker.execute_async(lambda: asyncio.sleep(0, "awake"))) == "awake"
assert breaker.execute(lambda: 1 / 0, fallback=None) is None
assert breaker.try_execute(print).status == "rejected"

assert libbreaker.__version__ == metadata.version("libbreaker")
for name in "py.typed", "_native.pyi":
    assert resources.files(libbreaker).joinpath(name).is_file()
