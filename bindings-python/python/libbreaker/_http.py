"""What the adapters for HTTP clients share. The one for gRPC uses `Client` and `Router` too."""

import functools
import os
import traceback
from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, Self, TypeAlias, TypeVar
from weakref import WeakSet

from . import _native
from ._breaker import Breaker
from ._errors import CallTimeoutError, ConfigError, FailedResultError
from ._events import warn_at
from ._fallback import NO_FALLBACK
from ._hedging import Forking
from ._native import Body, Plan, remaining
from ._options import Options, loosely, split
from ._recipe import Recipe
from ._registry import Registry, StorageFor, default_registry
from .http import breaker_name, is_failure, retry_after

Request = TypeVar("Request")

Blame: TypeAlias = Literal["refused", "ignored"] | None
"""A full pool or a slow upload is "refused", a request that cannot be sent "ignored", and None is the dependency's."""


class Fault:
    """Whose fault it is if the latest attempt has failed."""

    blame: Blame = None
    waited: float = 0
    """The seconds that it waited for the pool and for its own body's source. They may explain a timeout."""
    has_connection = False

    def clear(self) -> None:
        self.blame, self.waited, self.has_connection = None, 0, False

    def end_wait(self, left_before: float) -> None:
        if not self.has_connection:
            self.has_connection = True
            self.waited += left_before - (remaining() or 0)

    def read_source(self, read: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Reads a piece of the request's body, whose errors and time are the caller's."""
        left_before = remaining()
        try:
            piece = read(*args, **kwargs)
        except Exception:
            self.blame = "ignored"
            raise
        self.end_read(left_before)
        return piece

    def end_read(self, left_before: float | None) -> None:
        if left_before:
            self.waited += left_before - (left := remaining() or 0)
            if not left:
                self.blame = "refused"


class ResponseHolder(Forking):
    """An async target that sends a request. It holds the latest response, which may yet be the caller's."""

    fault: Fault
    response: Any

    def adopt(self, fork: Self) -> None:
        self.fault.blame, self.fault.waited = fork.fault.blame, fork.fault.waited
        # If the call is cancelled, this may still hold a response, which is then closed with the forks'.
        self.response, fork.response = fork.response, self.response


class Client(NamedTuple):
    judge: Callable[[Any], FailedResultError | None]
    may_retry: bool
    timeout_error: Callable[[str], CallTimeoutError]
    blame: Callable[[BaseException], Blame | Literal["answered"]]
    watch: Callable[[Any, Body], None]
    fault: Fault | None
    may_retry_after: Callable[[BaseException], bool] | None = None


class Router(Generic[Request]):
    """Finds the breaker for each request, and the rules for its call."""

    identity = b""
    """Pickled copies have the same, though their options' objects are no longer equal. An older pickle has none."""

    def __init__(
        self,
        registry: Registry | None,
        key: Callable[[Request], str] | None,
        options: Options,
        timeout_error: Callable[..., CallTimeoutError],
    ) -> None:
        if key is not None and not callable(key):
            raise ConfigError(f"key must be a function from a request to a name, but it is {key!r}")
        if not isinstance(registry, Registry | None):
            raise ConfigError(f"registry must be a Registry of libbreaker, but it is {registry!r}")
        if "name" in options:
            raise ConfigError("name: an adapter names its breakers by `key`, as in key=lambda request: 'prices'")
        self.registry = Registry() if registry is None else registry
        # Refuses bad options now. How they agree with a registry's own shows only once there is a name.
        if registry is None:
            Breaker("http", **options)
        else:
            _native.check_options(split(options)[0])
        self.key, self.timeout_error = key, timeout_error
        self.options: dict[str, Any] = dict(options)
        self.identity = os.urandom(16)
        self.compared: WeakSet[Breaker] = WeakSet()

    @functools.cached_property
    def fallback(self) -> Any:
        """It goes with each call too, since a client that shares the breaker needs another kind."""
        return split(self.options)[1].get("fallback", NO_FALLBACK)

    def __getstate__(self) -> dict[str, Any]:
        registry = self.registry
        return vars(self) | {
            "registry": None if registry is default_registry else (registry._recipe, registry.storage_for),
            "compared": None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, compared=WeakSet())
        self.registry = default_registry if state["registry"] is None else arrived(*state["registry"])

    def plan(
        self,
        request: Any,
        fault: Fault,
        watch: Callable[[Any, Body], None],
        *,
        can_resend: bool,
        awaits: bool = False,
        may_retry_after: Callable[[BaseException], bool] | None = None,
    ) -> Plan:
        name = self.key(request) if self.key else breaker_name(str(request.url))
        retry = _native.http_may_retry(request.method, "Idempotency-Key" in request.headers, can_resend)
        timeout_error = functools.partial(self.timeout_error, request=request)
        client = Client(judge, retry, timeout_error, lambda _: fault.blame, watch, fault, may_retry_after)
        return self.plan_for(name, client, awaits)

    def plan_for(self, name: str, client: Client, awaits: bool) -> Plan:
        is_new = name not in self.registry._alive
        breaker = self.registry.get(name, **self.options)
        if is_new and breaker._maker is None:
            breaker._maker, breaker._has_own_fallback = (self.identity, self.options), False
        if (maker := breaker._maker) and maker[0] != self.identity and breaker not in self.compared:
            self.compared.add(breaker)
            if dropped := [key for key, value in self.options.items() if differs(key, value, maker[1].get(key))]:
                message = (
                    f'another adapter made breaker "{name}" with other options, so this one\'s {", ".join(dropped)} '
                    "will not apply; give both the same options, or give one a `key` or a registry of its own"
                )
                warn_at(__file__, 0, message)
        fallback = breaker._fallback if breaker._has_own_fallback else self.fallback
        return Plan(breaker, fallback, None, None, None, False, awaits, client)


def differs(key: str, wanted: Any, used: Any) -> bool:
    """Whether two values of an option mean different things, which "2s" and 2 do not. No fallback is dropped."""
    if loosely(key) == "fallback" or wanted is None or wanted == used:
        return False
    if used is None or not split({key: wanted})[0]:
        return True
    try:
        one, other = (Breaker("http", **{key: value}).snapshot().options for value in (wanted, used))
    except ConfigError:  # The option cannot stand alone.
        return True
    return one != other


@functools.lru_cache
def arrivals(identity: bytes) -> list[Registry]:
    return []


def arrived(recipe: Recipe, storage_for: StorageFor | None) -> Registry:
    """One for all the copies of a registry. A worker gets a copy with each task, and new breakers would never open."""
    if not (made := arrivals(recipe.identity)):
        registry = Registry.__new__(Registry)
        registry._open(None, recipe.path, storage_for, recipe.clock)
        if recipe.config is not None:
            registry.configure(recipe.config)
        registry._recipe = recipe
        made.append(registry)
    return made[0]


def judge(response: Any) -> FailedResultError | None:
    # aiohttp has the shorter name.
    status = response.status_code if hasattr(response, "status_code") else response.status
    if not is_failure(status):
        return None
    asked = retry_after(response.headers.get("Retry-After"))
    return FailedResultError(f"the server answered {status}", value=response, retry_after=asked)


def shortened(timeout: float | None) -> float | None:
    """One of the client's timeouts, cut to the time that the attempt has left."""
    if (left := remaining()) is None:
        return timeout
    # To a socket, a timeout of 0 means not to block at all.
    left = max(left, 0.001)
    try:
        return left if timeout is None else min(timeout, left)
    except TypeError:  # It is no number, which is for the client to refuse.
        return timeout


def require_response(value: Any, kind: str) -> Any:
    """What a call gave, which only a fallback can make anything but a response."""
    if not hasattr(value, "status_code"):
        raise TypeError(f"the fallback must give {kind}, but it gave a value of type {type(value).__name__}")
    return value


def pass_on_retry_after(response: Any, error: Any) -> None:
    """Makes the error of a response's body ask for the wait that its headers did."""
    if failure := judge(response):
        error.retry_after = failure.retry_after


def passed_through(error: BaseException, package: str, function: str | None = None) -> bool:
    """Whether the error came out of that package, or that function of it. Its type alone may not tell."""
    return any(
        frame.f_globals.get("__name__", "").partition(".")[0] == package and function in (None, frame.f_code.co_name)
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )
