"""An adapter that sends a requests session's calls through one breaker for each origin.

session.mount("https://", BreakerAdapter(timeout="2s", retries=2))
"""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, Unpack, cast

import requests
import urllib3
from requests.adapters import BaseAdapter, HTTPAdapter
from requests.exceptions import ChunkedEncodingError, ContentDecodingError, InvalidHeader, InvalidSchema, InvalidURL

from ._errors import CallTimeoutError
from ._http import Blame, Fault, Router, pass_on_retry_after, passed_through, require_response, shortened
from ._native import remaining
from ._options import Options
from ._registry import Registry
from ._requests_bodies import Upload, read_in_time, watch

__all__ = ["BreakerAdapter"]

_waiting: ContextVar[Fault | None] = ContextVar("libbreaker.waiting", default=None)


class _TimeoutError(requests.Timeout, CallTimeoutError):
    """Caught by handlers written for requests and by those written for the breaker."""


def _shortened(timeout: Any) -> Any:
    if isinstance(timeout, urllib3.Timeout):
        timeout = timeout.clone()
        timeout.total = shortened(timeout.total)
        return timeout
    return tuple(map(shortened, timeout)) if isinstance(timeout, tuple) else shortened(timeout)


def _is_bad_certificate_file(error: object) -> bool:
    """Whether urllib3 failed as it loaded the caller's certificates or key, before it began the handshake."""
    while isinstance(error, BaseException):
        if passed_through(error, "urllib3", "ssl_wrap_socket"):
            return not passed_through(error, "urllib3", "_ssl_wrap_socket_impl")
        error = error.reason if isinstance(error, urllib3.exceptions.MaxRetryError) else next(iter(error.args), None)
    return False


def _blame(error: Exception) -> Blame:
    if isinstance(error, urllib3.exceptions.EmptyPoolError):
        return "refused"
    if isinstance(error, InvalidURL | InvalidSchema) or passed_through(error, "requests", "cert_verify"):
        return "ignored"
    if _is_bad_certificate_file(error):
        return "ignored"
    # A header, method, body or timeout that cannot be used. An adapter's InvalidHeader is about the response.
    unsendable = isinstance(error, ValueError | TypeError) and not isinstance(error, InvalidHeader)
    return "ignored" if unsendable and passed_through(error, "requests") else None


@contextlib.contextmanager
def _limited_wait(pool: Any, fault: Fault) -> Iterator[None]:
    """Makes the wait for a full pool end with the attempt's time. requests gives it no timeout."""
    if "_get_conn" not in vars(pool):
        # Weak, as a pool closes its connections when it is freed.
        pool._get_conn = functools.partial(_get_connection, weakref.ref(pool))
    token = _waiting.set(fault)
    try:
        yield
    finally:
        _waiting.reset(token)


def _get_connection(weak: Callable[[], Any], timeout: float | None = None) -> Any:
    pool, fault, left = weak(), _waiting.get(), remaining()
    if fault is None or left is None:
        return type(pool)._get_conn(pool, timeout)
    connection = type(pool)._get_conn(pool, shortened(timeout))
    fault.end_wait(left)
    return connection


def _read(response: requests.Response) -> None:
    try:
        read_in_time(response)
    except requests.RequestException as error:
        # A session follows a redirect whose body is broken.
        if not (response.is_redirect and isinstance(error, ChunkedEncodingError | ContentDecodingError)):
            pass_on_retry_after(response, error)
            raise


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

    def __getstate__(self) -> dict[str, Any]:
        # The router brings the registry.
        return {name: value for name, value in vars(self).items() if name != "registry"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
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
        adapter, body, fault = cast(HTTPAdapter, self._adapter), request.body, Fault()
        held: list[requests.Response] = []

        def send() -> requests.Response:
            fault.clear()
            if held:
                held.pop().close()
            options = {"stream": stream, "verify": verify, "cert": cert, "proxies": proxies}
            try:
                wait: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
                if getattr(adapter, "_pool_block", False) and remaining() is not None:
                    wait = _limited_wait(adapter.get_connection_with_tls_context(request, verify, proxies, cert), fault)
                with wait:
                    response = adapter.send(request, timeout=_shortened(timeout), **options)
            except Exception as error:
                fault.blame = fault.blame or _blame(error)
                raise
            held.append(response)
            # Digest authentication sends its second request through this.
            response.connection = cast(HTTPAdapter, self)
            if not stream:
                _read(response)
            return response

        delivered = None
        plan = self._router.plan(request, fault, watch, can_resend=isinstance(body, bytes | str | None))
        if hasattr(body, "read") or isinstance(body, Iterator):
            request.body = cast(Any, Upload(body, fault))
        try:
            delivered = plan.run(send)
            return cast(requests.Response, require_response(delivered, "a requests.Response"))
        finally:
            if isinstance(cast(object, request.body), Upload):
                request.body = body
            if held and held[0] is not delivered:
                held[0].close()

    def close(self) -> None:
        self._adapter.close()
