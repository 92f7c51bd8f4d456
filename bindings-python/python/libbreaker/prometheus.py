"""A collector for prometheus_client.

prometheus_client.REGISTRY.register(BreakerCollector(registry))
"""

from collections.abc import Iterable

from prometheus_client import Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from ._registry import Registry, default_registry

__all__ = ["BreakerCollector"]


class BreakerCollector(Collector):
    """Serves exactly the metrics of `registry.prometheus()`."""

    def __init__(self, registry: Registry = default_registry) -> None:
        self._registry = registry

    def collect(self) -> Iterable[Metric]:
        return text_string_to_metric_families(self._registry.prometheus())
