"""httpx and httpx2 have the same interface and share no class, so the adapter is given its library as a value."""

import functools
import sys
from typing import Any, TypeAlias, TypeVar, cast

Library: TypeAlias = Any
"""The module `httpx` or `httpx2`."""

Stream = TypeVar("Stream")


def core_of(httpx: Library) -> str:
    """The name of the package that has its pool and its connections."""
    return "httpcore2" if httpx.__name__ == "httpx2" else "httpcore"


@functools.cache
def with_base(kind: type, base: type) -> type:
    return type(kind.__name__, (kind, base), {})


def stream_class(httpx: Library, kind: type[Stream]) -> type[Stream]:
    """The class as one of that library's streams, which is all that its clients accept."""
    base = httpx.AsyncByteStream if hasattr(kind, "__aiter__") else httpx.SyncByteStream
    return cast(type[Stream], with_base(cast(type, kind), base))


def other_library(httpx: Library, value: object, kind: str) -> str | None:
    """The name of the other library, if the value is of its class `kind` and not of this one's."""
    if isinstance(value, getattr(httpx, kind)):
        return None
    other = "httpx" if httpx.__name__ == "httpx2" else "httpx2"
    return other if isinstance(value, getattr(sys.modules.get(other), kind, ())) else None


def refuse_other_library(httpx: Library, value: object, kind: str) -> None:
    """Left alone, the mix would end in one of the library's bare assertions."""
    if other := other_library(httpx, value, kind):
        raise TypeError(
            f"libbreaker.{httpx.__name__} was given an {other}.{kind}; import from libbreaker.{other} instead"
        )
