"""Trips and resets 50 breakers as fast as the store takes it, and prints a line once it has started."""

import os
from itertools import count

from libbreaker import Registry

registry = Registry.load(os.environ["CONFIG"])
breakers = [registry.get(f"busy{index}") for index in range(50)]
for turn in count():
    for breaker in breakers:
        breaker.reset() if turn % 2 else breaker.trip()
    registry.ready()
    if turn == 0:
        print("started", flush=True)
