"""What a type checker makes of the public API. mypy reads this file, and nothing runs it."""

from collections.abc import Iterator
from typing import assert_type

from libbreaker import Breaker, Executor, FailureStorage, MemoryStorage, Result

breaker = Breaker("b", open_for="30s", failure_rate=0.5, ignore=[KeyError], fail_if=lambda value: value is None)
executor: Executor = breaker
storage: FailureStorage = MemoryStorage()


@breaker
def count(text: str) -> int:
    return len(text)


@breaker.wrap(fallback=None)
def lines() -> Iterator[str]:
    yield ""


async def fetch() -> int:
    return 1


def instead(error: Exception) -> bytes:
    return b""


async def later(error: Exception) -> str:
    return ""


async def use() -> None:
    assert_type(count(""), int)
    assert_type(lines(), Iterator[str])
    assert_type(breaker.execute(lambda: count("")), int)
    assert_type(breaker.execute(lambda: count(""), None), int | None)
    assert_type(breaker.execute(lambda: count(""), instead), int | bytes)
    assert_type(await breaker.execute_async(fetch), int)
    assert_type(await breaker.execute_async(fetch, later), int | str)
    assert_type(await breaker.try_execute_async(fetch), Result[int])
    count(1)  # type: ignore[arg-type]
    Breaker("b", open_fro=1)  # type: ignore[call-arg]
