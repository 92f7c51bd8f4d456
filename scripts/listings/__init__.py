"""Compares an API listing with the one that was last released."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from . import formats


class Listing(NamedTuple):
    path: str
    read: Callable[[str], Iterable[str]]


LISTINGS = {
    "core": Listing("core/api.txt", formats.rust),
    "rust": Listing("runtime/api.txt", formats.rust),
    "typescript": Listing("bindings-node/api.txt", formats.typescript),
    "python": Listing("bindings-python/api.txt", formats.python),
    "c": Listing("bindings-c/breaker.h", formats.c),
    "java": Listing("bindings-jvm/api.txt", formats.java),
    "micrometer": Listing("bindings-jvm/micrometer/api.txt", formats.java),
    "spring": Listing("bindings-jvm/spring/api.txt", formats.java),
    "cfml": Listing("bindings-jvm/cfml/api.txt", formats.cfml),
}


def compare(name: str, released: str, current: str, equivalents: dict[str, str]) -> list[str]:
    """What is wrong: each promise that is gone, and each equivalent that stands in for none."""
    read = LISTINGS[name].read
    kept, unused = set(read(current)), set(equivalents)
    faults = []
    for promise in dict.fromkeys(promise for promise in read(released) if promise not in kept):
        matches = [old for old in equivalents if old in promise]
        unused -= set(matches)
        if not matches:
            faults.append(f"gone: {promise}")
            continue
        old = max(matches, key=len)
        if (new := promise.replace(old, equivalents[old])) not in kept:
            faults.append(f"gone: {promise}\n  and so is its equivalent: {new}")
    return faults + [f"this equivalent is not needed: {old}" for old in equivalents if old in unused]
