"""A monitor that reports to StatsD. Pass the UDP port of a StatsD server on this machine."""

import contextlib
import socket
import sys

from libbreaker import Breaker, Monitor


class StatsdMonitor(Monitor):
    def __init__(self, prefix: str, address: tuple[str, int]) -> None:
        self.prefix, self.address = prefix, address
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        self.socket.setblocking(False)

    def send(self, metric: str) -> None:
        with contextlib.suppress(OSError):  # A lost metric is better than a slowed call.
            self.socket.sendto(f"{self.prefix}.{metric}".encode(), self.address)

    def log_success(self, milliseconds: float) -> None:
        self.send(f"success:{milliseconds:.3f}|ms")

    def log_failure(self, milliseconds: float) -> None:
        self.send(f"failure:{milliseconds:.3f}|ms")

    def log_opened(self) -> None:
        self.send("open:1|g")

    def log_closed(self) -> None:
        self.send("open:0|g")


monitor = StatsdMonitor("breaker.payments", ("127.0.0.1", int(sys.argv[1])))
payments = Breaker("payments", consecutive_failures=1, monitor=monitor)
payments.execute(lambda: "paid")
payments.execute(lambda: 1 / 0, fallback=None)
payments.reset()
