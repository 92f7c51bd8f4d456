"""Call a URL through a breaker, once for each line of input, and print what happened."""

import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

from libbreaker import Breaker, CircuitOpenError

breaker = Breaker("demo", consecutive_failures=3, open_for="2s")
story: list[str] = []
for kind in ("opened", "half_opened", "closed"):
    breaker.on(kind, lambda event: story.append(event.kind))

direct = build_opener(ProxyHandler({}))


def fallback(error: Exception) -> None:
    story.append("rejected, fallback" if isinstance(error, CircuitOpenError) else "fallback")


@breaker.wrap(fallback=fallback)
def call(url: str) -> None:
    try:
        with direct.open(url) as response:
            story.append(str(response.status))
    except HTTPError as error:
        story.append(str(error.code))
        raise


for _ in sys.stdin:
    call(sys.argv[1])
    print(", ".join(story), flush=True)
    story.clear()
