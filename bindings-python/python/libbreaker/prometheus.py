"""A registry's metrics for prometheus_client.

prometheus_client.REGISTRY.register(BreakerCollector(registry))  # in one process
share_metrics(registry)  # in multiprocess mode
"""

import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

from prometheus_client import Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from ._errors import ConfigError
from ._registry import Registry, default_registry

__all__ = ["BreakerCollector", "share_metrics"]


def _folder() -> str | None:
    """prometheus_client still reads the older spelling too."""
    return os.environ.get("PROMETHEUS_MULTIPROC_DIR") or os.environ.get("prometheus_multiproc_dir")  # noqa: SIM112


def share_metrics(registry: Registry = default_registry) -> Callable[[], None]:
    """Has prometheus_client's `MultiProcessCollector` serve the metrics of this process and of those that it forks.

    Returns the function that writes this process's last counts and stops.
    """
    if not isinstance(registry, Registry):
        raise TypeError(f"share_metrics takes a Registry of libbreaker, not {type(registry).__name__}")
    folder = _folder()
    if not folder:
        raise ConfigError("share_metrics needs PROMETHEUS_MULTIPROC_DIR; in a single process, use BreakerCollector")
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise ConfigError(f"PROMETHEUS_MULTIPROC_DIR must be a folder that this process can write to, not {folder!r}")
    if os.name != "posix":
        raise ConfigError("libbreaker cannot use prometheus_client's multiprocess mode on Windows")
    from ._multiprocess import publisher_of

    publisher = publisher_of(registry, Path(folder).absolute())
    publisher.start()
    return publisher.stop


class BreakerCollector(Collector):
    """Serves exactly the metrics of `registry.prometheus()`.

    In multiprocess mode those are one worker's, so it warns, calls `share_metrics` and serves nothing itself.
    Where they cannot be shared, it warns and serves that worker's.
    """

    def __init__(self, registry: Registry = default_registry) -> None:
        self._registry, self._shared = registry, bool(_folder())
        if not self._shared:
            return
        try:
            share_metrics(registry)
            message = (
                "PROMETHEUS_MULTIPROC_DIR is set, so MultiProcessCollector serves the breakers' metrics and "
                "BreakerCollector does not; in its place, call share_metrics(registry) as the application starts"
            )
        except (ConfigError, TypeError) as error:
            self._shared, message = False, f"BreakerCollector serves only this worker's metrics: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)

    def collect(self) -> Iterable[Metric]:
        return [] if self._shared else text_string_to_metric_families(self._registry.prometheus())
