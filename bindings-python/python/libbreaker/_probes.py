"""The probes that the running code is inside. The native module comes here only while a breaker has one."""

import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextvars import ContextVar
from typing import Any
from weakref import ref

from ._native import Call, Circuit, Probe
from ._timing import limited

# Copies of a context share the dict, so it is never changed. They may also outlive a breaker.
tickets: ContextVar[dict[ref[Circuit], int]] = ContextVar("libbreaker.probes")


def ticket_of(circuit: Circuit) -> int | None:
    return tickets.get({}).get(ref(circuit))


def enter(circuit: Circuit, ticket: int) -> None:
    # Code that calls `__enter__` by name may hold several permits open at once for unrelated calls. Only a `with`
    # statement shows that what runs next is inside this one.
    if "__enter__" not in sys._getframe(1).f_code.co_names:
        tickets.set(tickets.get({}) | {ref(circuit): ticket})


def leave(circuit: Circuit, ticket: int) -> None:
    # A block may end in another context than it began in. The ticket that it leaves behind does no harm.
    if ticket_of(circuit) == ticket:
        tickets.set({key: other for key, other in tickets.get().items() if key() is not circuit})


def probing(probe: Probe, target: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with probe:
        return target(*args, **kwargs)


async def probing_async(call: Call, target: Callable[..., Awaitable[Any]], /, *args: Any, **kwargs: Any) -> Any:
    with call.probe():
        return await (limited(call, target, *args, **kwargs) if call.is_limited() else target(*args, **kwargs))


class ProbingGenerator(Generator[Any, Any, Any]):
    """Each of its steps is inside the probe, and what its consumer does between them is not."""

    def __init__(self, probe: Probe, stream: Generator[Any, Any, Any]) -> None:
        self.probe, self.stream = probe, stream

    def send(self, value: Any) -> Any:
        return probing(self.probe, self.stream.send, value)

    def throw(self, *error: Any) -> Any:
        return probing(self.probe, self.stream.throw, *error)

    def close(self) -> None:
        probing(self.probe, self.stream.close)


class ProbingAsyncGenerator(AsyncGenerator[Any, Any]):
    """As `ProbingGenerator`."""

    def __init__(self, probe: Probe, stream: AsyncGenerator[Any, Any]) -> None:
        self.probe, self.stream = probe, stream

    @property
    def ag_running(self) -> bool:
        return self.stream.ag_running  # type: ignore[attr-defined, no-any-return]

    async def asend(self, value: Any) -> Any:
        with self.probe:
            return await self.stream.asend(value)

    async def athrow(self, *error: Any) -> Any:
        with self.probe:
            return await self.stream.athrow(*error)

    async def aclose(self) -> None:
        with self.probe:
            await self.stream.aclose()
