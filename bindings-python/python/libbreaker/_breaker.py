from __future__ import annotations

import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Self, TypeVar, Unpack, final, overload

from ._decorator import disguised, is_kind, protect
from ._errors import ConfigError
from ._events import Listener, Listeners, kinds_heard, subscribe
from ._fallback import NO_FALLBACK
from ._forms import require_callable, run_async
from ._lock import changing
from ._native import Circuit, Hub, Permit, Plan, execute, is_plain
from ._options import Options, split
from ._typing import Failed, FallingBack, Succeeded
from ._values import Duration, Kind, Snapshot, State

T = TypeVar("T")
F = TypeVar("F")
Target = TypeVar("Target", bound=Callable[..., Any])


@final
class Breaker(Circuit):
    """Protects the calls to one dependency. Threads and event loops may share it."""

    # The native base reads these by name. `__dict__` lets tests patch a method.
    __slots__ = (
        "__dict__",
        "_cause",
        "_custom",
        "_fail_if",
        "_fallback",
        "_has_own_fallback",
        "_ignore",
        "_maker",
        "_monitor",
        "_own_listeners",
        "_registry_listeners",
        "_retry_if",
    )
    _cause: BaseException | None
    """The failure that opened the circuit."""
    _custom: object
    """Its `StateWithLock` or its storage, if it has one."""
    _fail_if: object
    _fallback: Any
    _has_own_fallback: bool
    """It has one that did not come from an adapter's options."""
    _maker: tuple[bytes, dict[str, Any]] | None
    """The identity and the options of the adapter that made it, until the user configures it."""
    _monitor: dict[str, object] | None
    _own_listeners: Listeners | None
    _registry_listeners: Listeners | None

    def __new__(cls, name: str, **options: Unpack[Options]) -> Self:
        breaker = cls._create(name, *split(options))
        breaker._state()  # Reads a custom storage.
        return breaker

    @classmethod
    def _create(
        cls,
        name: str,
        plain: dict[str, Any],
        objects: dict[str, Any],
        hub: Hub | None = None,
        registry_listeners: Listeners | None = None,
    ) -> Self:
        """Runs no user code, so a registry may hold its lock."""
        state, storage = objects.get("state"), objects.get("storage")
        self = super().__new__(cls, name, plain, objects.get("clock"), state is not None, storage is not None, hub)
        self._custom, self._own_listeners, self._registry_listeners = state or storage, None, registry_listeners
        self._cause = self._maker = None
        self._use(
            {"fallback": NO_FALLBACK, "ignore": None, "fail_if": None, "retry_if": None, "monitor": None} | objects
        )
        return self

    @property
    def name(self) -> str:
        return self._name()

    @property
    def state(self) -> State:
        return self._state()

    def __repr__(self) -> str:
        return f"<Breaker {self.name!r} {self.state}>"

    def __call__(self, target: Target, /) -> Target:
        """Decorates a function, method, coroutine function, generator or async generator."""
        return self.wrap()(target)

    @overload
    def wrap(
        self, *, timeout: Duration | None = None, command: str | None = None, retries: int | None = None
    ) -> Callable[[Target], Target]: ...
    @overload
    def wrap(
        self,
        *,
        fallback: Callable[..., Awaitable[F]],
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> FallingBack[F]: ...
    @overload
    def wrap(
        self,
        *,
        fallback: Callable[..., F],
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> FallingBack[F]: ...
    @overload
    def wrap(
        self, *, fallback: F, timeout: Duration | None = None, command: str | None = None, retries: int | None = None
    ) -> FallingBack[F]: ...
    def wrap(
        self,
        *,
        fallback: object = NO_FALLBACK,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> Callable[[Any], Any]:
        """A decorator with call options. A fallback function gets the error, then the call's arguments."""
        plan = functools.partial(Plan, self, fallback, timeout, command, retries)
        plan()  # Refuses bad options where they are written.
        return functools.partial(protect, plan)

    @overload
    def execute(
        self,
        target: Callable[[], T],
        fallback: Callable[..., F],
        *,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> T | F: ...
    @overload
    def execute(
        self,
        target: Callable[[], T],
        fallback: F = ...,
        *,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> T | F: ...
    def execute(
        self,
        target: Callable[[], object],
        fallback: object = NO_FALLBACK,
        *,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> Any:
        """Calls `target()`. After a failure or a rejection it gives the fallback, if there is one, or else raises."""
        return execute(self, target, fallback, timeout, command, retries)

    @overload
    async def execute_async(
        self,
        target: Callable[[], Awaitable[T]],
        fallback: Callable[..., Awaitable[F]],
        *,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> T | F: ...
    @overload
    async def execute_async(
        self,
        target: Callable[[], Awaitable[T]],
        fallback: Callable[..., F],
        *,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> T | F: ...
    @overload
    async def execute_async(
        self,
        target: Callable[[], Awaitable[T]],
        fallback: F = ...,
        *,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> T | F: ...
    async def execute_async(
        self,
        target: Callable[[], object],
        fallback: object = NO_FALLBACK,
        *,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> Any:
        """Awaits `target()`, and cancels it when it times out. Otherwise as `execute`."""
        return await run_async(Plan(self, fallback, timeout, command, retries, False, True), target)

    def try_execute(
        self,
        target: Callable[[], T],
        *,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> Succeeded[T] | Failed[T]:
        """Calls `target()`, and returns how that ended. It uses no fallback."""
        return Plan(self, None, timeout, command, retries, True).run(require_callable(target))  # type: ignore[no-any-return]

    async def try_execute_async(
        self,
        target: Callable[[], Awaitable[T]],
        *,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> Succeeded[T] | Failed[T]:
        """Awaits `target()`, and returns how that ended. It uses no fallback, and a cancellation still propagates."""
        return await run_async(Plan(self, None, timeout, command, retries, True, True), target)  # type: ignore[no-any-return]

    def execute_method(
        self,
        obj: object,
        name: str,
        args: Sequence[Any] | Mapping[str, Any] = (),
        fallback: object = NO_FALLBACK,
        *,
        timeout: Duration | None = None,
        command: str | None = None,
        retries: int | None = None,
    ) -> Any:
        """Calls a method by its name, with positional or named `args`. For an async method, await the result."""
        method = require_callable(getattr(obj, name))
        if isinstance(args, str | bytes) or not isinstance(args, Sequence | Mapping):
            raise TypeError(f"args must be a sequence or a mapping, but its type is {type(args).__name__}")
        target = functools.partial(method, **args) if isinstance(args, Mapping) else functools.partial(method, *args)
        if is_kind(inspect.iscoroutinefunction, method):
            return self.execute_async(target, fallback, timeout=timeout, command=command, retries=retries)
        if hasattr(method, "__wrapped__") and is_plain(method):
            return disguised(Plan(self, fallback, timeout, command, retries), target, method)()
        return self.execute(target, fallback, timeout=timeout, command=command, retries=retries)

    def start(self) -> Permit:
        """Admits a call that you run yourself, or raises `RejectedError`. It never waits.

        Settle the permit by its methods, or use it in a `with` block.
        """
        return self._start()

    def record_fallback(self, error: BaseException | None = None) -> None:
        """Notes that a caller of `start` used a fallback."""
        self._record_fallback(error)

    def snapshot(self) -> Snapshot:
        return self._snapshot()

    def summary(self) -> str:
        """The state and the figures behind it, as one line."""
        return self._summary()

    def configure(self, **options: Unpack[Options]) -> None:
        """Changes these options at once, or on an error none. The state, the counts and the listeners stay."""
        plain, objects = split(options)
        if fixed := objects.keys() & {"clock", "state", "storage"}:
            raise ConfigError(f"{min(fixed)} can be given only to a new breaker")
        self._configure(plain)
        self._maker = None
        self._use(objects)

    def reset(self) -> None:
        """Closes the circuit and empties its window. In any mode, this reaches its fleet."""
        self._reset()

    def trip(self, duration: Duration | None = None) -> None:
        """Opens the circuit now, for `duration` or else `open_for`. In any mode, this reaches its fleet."""
        self._trip(duration)

    def on(self, kind: Kind, listener: Listener) -> Callable[[], None]:
        """Calls `listener` with each event of this kind, and returns the function that stops that."""
        with changing:
            if self._own_listeners is None:
                self._own_listeners = {}
        return subscribe(self._own_listeners, kind, listener, self._update_hooks)

    def _use(self, objects: dict[str, Any]) -> None:
        for key in objects.keys() - {"clock", "state", "storage"}:
            setattr(self, f"_{key}", objects[key])
        if "fallback" in objects:
            self._has_own_fallback = objects["fallback"] is not NO_FALLBACK
        self._update_hooks()

    def _update_hooks(self) -> None:
        with changing:
            kinds = kinds_heard(self._own_listeners) + kinds_heard(self._registry_listeners)
            self._set_hooks(kinds, list(self._monitor or ()), self._fail_if is not None)
