"""Turns readings of a registry into what one process adds to prometheus_client's multiprocess files."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from prometheus_client.mmap_dict import mmap_key

from ._breaker import Breaker
from ._native import across_workers
from ._registry import Registry

LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
ESCAPE = re.compile(r"\\(.)")


class Series(NamedTuple):
    file: str
    """How the name of its file begins, which tells prometheus_client how to combine it."""
    key: str
    breaker: str | None


Values = dict[Series, float]


def make_series(start: str, family: str, kind: str, help_text: str) -> Series:
    """`start` is a sample's line without its value."""
    labels = {
        label: ESCAPE.sub(lambda escape: "\n" if escape[1] == "n" else escape[1], text)
        for label, text in LABEL.findall(start)
    }
    key = mmap_key(family.removesuffix("_total"), start.partition("{")[0], [*labels], [*labels.values()], help_text)
    return Series(f"gauge_live{across_workers(family)}" if kind == "gauge" else kind, key, labels.get("breaker"))


class Ledger:
    """Counts that only rise, though breakers come and go, and that leave out those of a parent process."""

    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.counts: Values = {}
        self.gauges: Values = {}
        # By object, since a name may return as the evicted breaker with its counts, or as a new one.
        self._seen: WeakKeyDictionary[Breaker, Values] = WeakKeyDictionary()
        # Held until the next reading, so that one which goes meanwhile does not take its last counts along.
        self._listed: list[Breaker] = []
        self._series: dict[str, Series] = {}

    def update(self) -> bool:
        """Reads the registry, and says whether a count has risen."""
        listed = self.registry._listed()
        gone, self._listed = [*set(self._listed).difference(listed)], listed
        rose = bool(gone) and self._read(gone)
        return self._read(listed) or rose

    def start_again(self) -> None:
        """Leaves all that has been counted so far to the parent of a fork."""
        self._read([*self.registry._alive.values()])
        self.counts, self._listed = {}, []

    def _read(self, breakers: list[Breaker]) -> bool:
        seen = {breaker.name: self._seen.setdefault(breaker, {}) for breaker in breakers}
        self.gauges, rose = {}, False
        for series, value in self._samples(self.registry._hub.prometheus(breakers)):
            if series.file.startswith("gauge") or series.breaker is None:
                self.gauges[series] = value
                continue
            rise = value - seen[series.breaker].get(series, 0)
            seen[series.breaker][series] = value
            self.counts[series] = self.counts.get(series, 0) + rise
            rose = rose or rise > 0
        return rose

    def _samples(self, text: str) -> Iterator[tuple[Series, float]]:
        """prometheus_client's parser would work out each line's labels again, which costs many times as much."""
        # A line break in a label is escaped, so no name can pass for a heading.
        for part in f"\n{text.rstrip()}".split("\n# HELP ")[1:]:
            heading, type_line, *lines = part.split("\n")
            (family, help_text), kind, below = heading.split(" ", 1), type_line.split()[-1], 0.0
            for line in lines:
                start, _, number = line.rpartition(" ")
                if start not in self._series:
                    self._series[start] = make_series(start, family, kind, help_text)
                # The files hold each bucket without those below it, and no count.
                if start.startswith(f"{family}_count{{"):
                    below = 0
                elif start.startswith(f"{family}_bucket{{"):
                    yield self._series[start], float(number) - below
                    below = float(number)
                else:
                    yield self._series[start], float(number)
