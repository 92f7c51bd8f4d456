"""Puts a breaker in each transport of an httpx or httpx2 client."""

import contextlib
from collections.abc import Callable
from typing import Any, Self, cast

from ._errors import ConfigError
from ._http import Router
from ._httpx_library import Library, refuse_other_library, with_base
from ._httpx_transports import Protected, reading_router


class Guarded(Protected[Any, Any, Any]):
    """One of a guarded client's transports, which `with client` goes on entering and exiting."""

    def __init__(self, transport: Any, router: Router[Any]) -> None:
        self._use(transport, router)

    def __enter__(self) -> Self:
        self._transport.__enter__()
        return self

    def __exit__(self, *details: Any) -> None:
        self._transport.__exit__(*details)

    async def __aenter__(self) -> Self:
        await self._transport.__aenter__()
        return self

    async def __aexit__(self, *details: Any) -> None:
        await self._transport.__aexit__(*details)


def guard_client(httpx: Library, client: Any, router: Router[Any], sync_kind: type, async_kind: type) -> None:
    """The kinds are the library's `BreakerTransport` and `AsyncBreakerTransport`."""
    for name in "Client", "AsyncClient":
        refuse_other_library(httpx, client, name)
    if not isinstance(client, httpx.Client | httpx.AsyncClient):
        raise TypeError(f"guard takes an {httpx.__name__}.Client or AsyncClient, but got a {type(client).__name__}")
    # httpx has no public way to reach the transports that it makes for proxies.
    if any(isinstance(each, Protected) for each in (client._transport, *client._mounts.values())):
        raise ConfigError("the client already has a breaker; guard it once, and give it no BreakerTransport")
    awaits = isinstance(client, httpx.AsyncClient)
    kind = with_base(Guarded, async_kind if awaits else sync_kind)
    client._transport = kind(client._transport, router)
    client._mounts = {url: None if mount is None else kind(mount, router) for url, mount in client._mounts.items()}
    client.send = telling_send(client, router, awaits)


def telling_send(client: Any, router: Router[Any], awaits: bool) -> Callable[..., Any]:
    """The client's `send`, which also tells its transports whether the body is theirs to read."""
    own = vars(client).get("send")

    def original(*args: Any, **kwargs: Any) -> Any:
        # Looked up each time, as tracers and mocks patch the class.
        return own(*args, **kwargs) if own else cast(Any, type(client)).send(client, *args, **kwargs)

    def send(*args: Any, **kwargs: Any) -> Any:
        token = reading_router.set(None if kwargs.get("stream") else router)
        try:
            return original(*args, **kwargs)
        finally:
            reading_router.reset(token)

    async def send_async(*args: Any, **kwargs: Any) -> Any:
        token = reading_router.set(None if kwargs.get("stream") else router)
        try:
            return await original(*args, **kwargs)
        finally:
            # The garbage collector closes a coroutine from another context, which has nothing to undo.
            with contextlib.suppress(ValueError):
                reading_router.reset(token)

    return send_async if awaits else send
