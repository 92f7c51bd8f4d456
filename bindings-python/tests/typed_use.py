"""What a type checker makes of the public API. mypy reads this file, and nothing runs it."""

from collections.abc import AsyncIterator, Iterator
from typing import Any, NoReturn, assert_type

import aiohttp
import grpc
import httpx
import httpx2

import libbreaker.aiohttp
import libbreaker.grpc
import libbreaker.http
import libbreaker.httpx
import libbreaker.httpx2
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


def gives_up(error: Exception) -> NoReturn:
    raise error


@breaker.wrap(timeout=1)
def plain(text: str) -> int:
    return 1


@breaker.wrap(fallback=None)
def optional(text: str) -> int:
    return 1


@breaker.wrap(fallback=[])
def names() -> list[str]:
    return []


@breaker.wrap(fallback=list)
def made_names() -> list[str]:
    return []


@breaker.wrap(fallback=lambda error, text: "")
def by_lambda(text: str) -> int:
    return 1


@breaker.wrap(fallback=[])
async def async_lines() -> AsyncIterator[str]:
    yield ""


class Client:
    @breaker.wrap(fallback=None)
    async def get(self, key: str) -> int:
        return 1

    @classmethod
    @breaker.wrap(fallback=instead)
    def make(cls) -> int:
        return 1


async def fallbacks_widen() -> None:
    assert_type(plain(text=""), int)
    assert_type(optional(text=""), int | None)
    assert_type(names(), list[str])
    assert_type(made_names(), list[str])
    assert_type(by_lambda(""), int | Any)  # mypy infers no more from a lambda that several overloads take.
    assert_type(async_lines(), AsyncIterator[str])
    assert_type(await Client().get(key=""), int | None)
    assert_type(Client.make(), int | bytes)
    assert_type(breaker.wrap(fallback=0)(count)(""), int)
    assert_type(breaker.wrap(fallback=gives_up)(count)(""), int)
    assert_type(await breaker.wrap(fallback=later)(fetch)(), int | str)
    optional(1)  # type: ignore[arg-type]


async def ok_narrows() -> Result[int]:
    result = breaker.try_execute(lambda: count(""))
    assert_type(result.value, int | None)
    if result.ok:
        assert_type(result.value, int)
    else:
        assert_type(result.error, Exception)
    if (awaited := await breaker.try_execute_async(fetch)).ok:
        assert_type(awaited.value, int)
    return awaited


def ok_narrows_in_the_way_that_pyright_needs() -> None:
    result = breaker.try_execute(lambda: count(""))
    if result.ok is True:
        assert_type(result.value, int)
    else:
        assert_type(result.error, Exception)


def errors_as_people_write_them() -> None:
    Breaker("b", ignore=KeyError | OSError, retry_if=[KeyError | OSError, TimeoutError, lambda error: error.retry])


async def use() -> None:
    assert_type(count(""), int)
    assert_type(lines(), Iterator[str])
    assert_type(breaker.execute(lambda: count("")), int)
    assert_type(breaker.execute(lambda: count(""), None), int | None)
    assert_type(breaker.execute(lambda: count(""), instead), int | bytes)
    assert_type(await breaker.execute_async(fetch), int)
    assert_type(await breaker.execute_async(fetch, later), int | str)
    assert_type(await executor.try_execute_async(fetch), Result[int])
    count(1)  # type: ignore[arg-type]
    Breaker("b", open_fro=1)  # type: ignore[call-arg]


def each_adapter_has_its_own_clients_types(request: httpx2.Request) -> None:
    assert_type(libbreaker.httpx.guard(httpx.Client(), retries=2), httpx.Client)
    assert_type(libbreaker.httpx2.guard(httpx2.AsyncClient(), key=lambda it: it.url.host), httpx2.AsyncClient)
    assert_type(libbreaker.httpx2.BreakerTransport(timeout=1).handle_request(request), httpx2.Response)
    httpx2.AsyncClient(transport=libbreaker.httpx2.AsyncBreakerTransport(httpx2.AsyncHTTPTransport()))
    libbreaker.httpx.guard(httpx2.Client())  # type: ignore[type-var]
    httpx2.Client(transport=libbreaker.httpx.BreakerTransport())  # type: ignore[arg-type]
    libbreaker.httpx2.BreakerTransport(httpx.HTTPTransport())  # type: ignore[arg-type]
    aiohttp.ClientSession(middlewares=[libbreaker.aiohttp.BreakerMiddleware(key=lambda it: it.method, retries=2)])
    assert_type(libbreaker.grpc.guard(grpc.insecure_channel(""), timeout=1), grpc.Channel)
    assert_type(libbreaker.grpc.guard(grpc.aio.insecure_channel(""), key=str.lower), grpc.aio.Channel)
    assert_type(libbreaker.http.retry_after(request.headers.get("Retry-After")), float | None)
