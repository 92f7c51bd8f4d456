"""An adapter that sends a requests session's calls through one breaker for each origin.

session.mount("https://", BreakerAdapter(timeout="2s", retries=2))
"""

from collections.abc import Callable
from typing import Any, Unpack, cast

import requests
import urllib3
from requests.adapters import BaseAdapter, HTTPAdapter

from ._errors import CallTimeoutError
from ._http import Router, shortened
from ._options import Options
from ._registry import Registry

__all__ = ["BreakerAdapter"]


class _TimeoutError(requests.Timeout, CallTimeoutError):
    """Caught by handlers written for requests and by those written for the breaker."""


def _shortened(timeout: Any) -> Any:
    if isinstance(timeout, urllib3.Timeout):
        timeout = timeout.clone()
        timeout.total = shortened(timeout.total)
        return timeout
    return tuple(map(shortened, timeout)) if isinstance(timeout, tuple) else shortened(timeout)


class BreakerAdapter(BaseAdapter):
    """Sends through `adapter`, by default a new `HTTPAdapter`.

    Its breakers live in `registry`, by default a new one, under the name that `key` gives, by default the origin.
    """

    registry: Registry

    def __init__(
        self,
        adapter: BaseAdapter | None = None,
        *,
        registry: Registry | None = None,
        key: Callable[[requests.PreparedRequest], str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self._router = Router(registry, key, options, _TimeoutError)
        self._adapter = adapter or HTTPAdapter()
        self.registry = self._router.registry

    def send(
        self,
        request: requests.PreparedRequest,
        stream: bool = False,
        timeout: Any = None,
        verify: Any = True,
        cert: Any = None,
        proxies: Any = None,
    ) -> requests.Response:
        held: list[requests.Response] = []

        def send() -> requests.Response:
            if held:
                held.pop().close()
            options = {"stream": stream, "verify": verify, "cert": cert, "proxies": proxies}
            held.append(self._adapter.send(request, timeout=_shortened(timeout), **options))
            return held[0]

        delivered = None
        try:
            delivered = self._router.plan(request, can_resend=isinstance(request.body, bytes | str | None)).run(send)
            return cast(requests.Response, delivered)
        finally:
            if held and held[0] is not delivered:
                held[0].close()

    def close(self) -> None:
        self._adapter.close()
