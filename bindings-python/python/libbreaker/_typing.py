"""Types that only annotations use. No value is an instance of them."""

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, overload

from ._values import Result

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
F_co = TypeVar("F_co", covariant=True)
Stream = TypeVar("Stream", bound=Iterator[Any] | AsyncIterator[Any])


class Succeeded(Result[T_co]):
    ok: Literal[True]
    value: T_co
    error: None


class Failed(Result[T_co]):
    ok: Literal[False]
    error: Exception


class FallingBack(Protocol[F_co]):
    """A decorator whose function may give its fallback's value. A generator iterates that, and keeps its type."""

    @overload
    def __call__(
        self, target: Callable[P, Coroutine[Any, Any, T]], /
    ) -> Callable[P, Coroutine[Any, Any, T | F_co]]: ...
    @overload
    def __call__(self, target: Callable[P, Stream], /) -> Callable[P, Stream]: ...
    @overload
    def __call__(self, target: Callable[P, T], /) -> Callable[P, T | F_co]: ...
