"""The extensions of an httpx request whose attempt has `left` seconds.

Its first trace event shows that the pool has given it a connection.
"""

from collections.abc import Mapping
from typing import Any

from ._http import Fault, shortened


def shorten(timeouts: dict[str, float | None]) -> None:
    for phase in ("connect", "read", "write", "pool"):
        timeouts[phase] = shortened(timeouts.get(phase))


def limited(given: Mapping[str, Any], left: float, fault: Fault) -> dict[str, Any]:
    timeouts, own = dict(given.get("timeout", {})), given.get("trace")

    def trace(event: str, info: Any) -> Any:
        if not fault.has_connection:
            fault.end_wait(left)
            shorten(timeouts)
        return own and own(event, info)

    shorten(timeouts)
    return {**given, "timeout": timeouts, "trace": trace}


def limited_async(given: Mapping[str, Any], left: float, fault: Fault) -> dict[str, Any]:
    """The timeouts stay as they are, since the attempt is cancelled at its limit."""
    own = given.get("trace")

    async def trace(event: str, info: Any) -> None:
        fault.end_wait(left)
        if own:
            await own(event, info)

    return {**given, "trace": trace}
