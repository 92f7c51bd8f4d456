import atexit
import os
from collections.abc import Callable, Mapping
from typing import Any, Self, Unpack
from weakref import WeakValueDictionary

from ._breaker import Breaker
from ._events import Listener, Listeners, subscribe
from ._lock import changing
from ._native import Hub, ManualClock, rejoin, stop_callbacks
from ._options import Options, check_clock, check_predicate, split
from ._protocols import FailureStorage
from ._recipe import Recipe
from ._values import Kind, RegistrySnapshot

StorageFor = Callable[[str], FailureStorage | None]


class Registry:
    """Named breakers under one configuration: `store`, `max_breakers`, `defaults`, `breakers` and `bulkheads`."""

    storage_for: StorageFor | None
    """Gives each new breaker its storage, by name."""

    def __init__(
        self,
        config: Mapping[str, Any] | None = None,
        *,
        storage_for: StorageFor | None = None,
        clock: ManualClock | None = None,
    ) -> None:
        self._open(config, None, storage_for, clock)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, storage_for: StorageFor | None = None, clock: ManualClock | None = None
    ) -> Self:
        """A registry configured by a TOML, YAML or JSON file, and by the `BREAKER__` environment variables."""
        registry = cls.__new__(cls)
        registry._open(None, os.fspath(path), storage_for, clock)
        return registry

    def _open(
        self,
        config: Mapping[str, Any] | None,
        path: str | None,
        storage_for: StorageFor | None,
        clock: ManualClock | None,
    ) -> None:
        self.storage_for = storage_for and check_predicate("storage_for", storage_for)
        self._listeners: Listeners = {}
        # The hub takes a breaker out of `_kept` when it evicts it. One that is still in use stays in `_alive`.
        self._alive: WeakValueDictionary[str, Breaker] = WeakValueDictionary()
        self._kept: dict[str, Breaker] = {}
        self._hub = Hub(config, path, check_clock("clock", clock), self._alive, self._kept)
        self._recipe = Recipe(path and os.path.abspath(path), clock).with_config(config)

    def get(self, name: str, **options: Unpack[Options]) -> Breaker:
        """The breaker of this name. `options` apply only if this is the call that creates it."""
        with changing:
            if breaker := self._find(name):
                return breaker
        plain, objects = split(options)
        if self.storage_for and not objects.keys() & {"state", "storage"}:
            objects |= split({"storage": self.storage_for(name)})[1]
        with changing:
            if breaker := self._find(name):
                return breaker
            breaker = Breaker._create(name, plain, objects, self._hub, self._listeners)
            self._alive[name] = self._kept[name] = breaker
        breaker._state()  # Reads a custom storage.
        return breaker

    def _find(self, name: str) -> Breaker | None:
        if breaker := self._alive.get(name):
            self._hub.touch(name)
            self._kept[name] = breaker
        return breaker

    def configure(self, config: Mapping[str, Any]) -> None:
        """Replaces the configuration. The breakers keep their state, and on an error nothing changes."""
        self._hub.configure(config)
        self._recipe = self._recipe.with_config(config)

    def reload(self) -> None:
        """Reads the file and the environment again. The breakers keep their state, and on an error nothing changes."""
        self._hub.reload()
        self._recipe = self._recipe.with_config(None)

    def snapshot(self) -> RegistrySnapshot:
        breakers = {breaker.name: breaker.snapshot() for breaker in self._listed()}
        return RegistrySnapshot(breakers=breakers, bulkheads=self._hub.bulkheads())

    def prometheus(self) -> str:
        """The metrics, in Prometheus's text format."""
        return self._hub.prometheus(self._listed())

    def _listed(self) -> list[Breaker]:
        return [breaker for name in self._hub.listed() if (breaker := self._alive.get(name))]

    def on(self, kind: Kind, listener: Listener) -> Callable[[], None]:
        """Listens to every breaker, present and future, and returns the function that stops that."""
        return subscribe(self._listeners, kind, listener, self._update_hooks)

    def _update_hooks(self) -> None:
        for reference in self._alive.valuerefs():
            if breaker := reference():
                breaker._update_hooks()

    def clear(self) -> None:
        """Forgets every breaker. One that is still in use goes on by itself."""
        with changing:
            self._hub.clear()
            self._alive.clear()
            self._kept.clear()

    def ready(self) -> bool:
        """Waits a bounded time until the fleet's state is known, also for breakers made later, and every earlier
        `trip` and `reset` has reached the store. False means that this is not so yet.
        """
        return self._hub.ready()

    def close(self) -> None:
        """Waits a bounded time for the last exchange with the store. The breakers then go on by themselves."""
        self._hub.close()


default_registry = Registry()


def circuit_for(name: str, **options: Unpack[Options]) -> Breaker:
    """The breaker of this name in `default_registry`."""
    return default_registry.get(name, **options)


atexit.register(stop_callbacks)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=rejoin)
