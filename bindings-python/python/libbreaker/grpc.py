"""Sends a gRPC channel's calls through one breaker for each service, and gives the rules by which it does.

stub = PricesStub(guard(grpc.insecure_channel(address), timeout="2s", retries=2))
"""

import functools
from collections.abc import Callable
from typing import Any, Literal, TypeVar, Unpack

import grpc

from . import _grpc_aio, _grpc_sync, _native
from ._errors import ConfigError
from ._grpc_relay import note_streams_beneath
from ._grpc_rpc import Method
from ._grpc_statuses import DeadlineError, number
from ._http import Router
from ._options import Options, is_off, loosely
from ._registry import Registry

__all__ = ["breaker_name", "guard", "may_retry", "outcome", "retry_after"]

_Channel = TypeVar("_Channel", bound=grpc.Channel | grpc.aio.Channel)


def guard(
    channel: _Channel,
    *,
    registry: Registry | None = None,
    key: Callable[[str], str] | None = None,
    **options: Unpack[Options],
) -> _Channel:
    """Protects every kind of call of the stubs that are made from now on, and returns that channel, sync or aio.

    Its breakers live in `registry`, by default a new one, under the name that `key` gives for a method such as
    "/shop.Prices/Get", by default its service.
    """
    if not isinstance(channel, grpc.Channel | grpc.aio.Channel):
        raise TypeError(f"guard takes a grpc.Channel or a grpc.aio.Channel, but got a {type(channel).__name__}")
    if getattr(channel.unary_unary, "func", None) is _multi_callable:
        raise ConfigError("the channel already has a breaker; guard it once")
    for name, value in options.items():
        if loosely(name) == "hedgeafter" and value is not None and not is_off(value):
            raise ConfigError(f"{name}: gRPC calls are never hedged, as nothing says that one is safe to run twice")
    router = Router(registry, key, options, DeadlineError)
    if isinstance(channel, grpc.Channel):
        note_streams_beneath(channel)
    # No interceptor could do this: a sync one is not told whether it may block, and an aio one serves only one kind.
    kinds = _grpc_aio.KINDS if isinstance(channel, grpc.aio.Channel) else _grpc_sync.KINDS
    for name, kind in kinds.items():
        setattr(channel, name, functools.partial(_multi_callable, kind, getattr(channel, name), router))
    return channel


def _multi_callable(
    kind: type[Method], make: Callable[..., Any], router: Router[str], /, method: str, *args: Any, **kwargs: Any
) -> Method:
    return kind(make(method, *args, **kwargs), method, router)


def outcome(code: grpc.StatusCode | int) -> Literal["success", "failure", "ignored"]:
    """What a call that ended with this code counts as. A code such as `NOT_FOUND` shows that the server works."""
    return _native.grpc_outcome(number(code))


def may_retry(code: grpc.StatusCode | int, *, pushback: str | None = None, can_resend: bool = True) -> bool:
    """Whether a call that ended with this code, and this trailer `grpc-retry-pushback-ms`, may be sent again.

    A call cannot be resent if its requests are a stream, or if the caller has had a response from it.
    """
    return _native.grpc_may_retry(number(code), pushback, can_resend)


def retry_after(pushback: str | None) -> float | None:
    """The seconds that a `grpc-retry-pushback-ms` asks to wait, or None if it is missing, negative or malformed."""
    return None if pushback is None else _native.grpc_retry_after(pushback)


def breaker_name(method: str) -> str:
    """The method's service, as in "shop.Prices" for "/shop.Prices/Get"."""
    return _native.grpc_breaker_name(method)
