"""What it takes to make a registry again in another process."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ._native import ManualClock


class Recipe(NamedTuple):
    path: str | None
    clock: ManualClock | None
    config: Mapping[str, Any] | None = None
    identity: bytes = b""
    """Tells one registry from another, and changes with the configuration."""

    def with_config(self, config: Mapping[str, Any] | None) -> "Recipe":
        return self._replace(config=copied(config), identity=os.urandom(16))


def copied(value: Any) -> Any:
    """As plain dicts, which can be pickled and which the caller cannot change later."""
    return {key: copied(each) for key, each in value.items()} if isinstance(value, Mapping) else value
