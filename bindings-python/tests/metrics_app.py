"""What test_multiprocess.py serves with gunicorn and uvicorn. A request makes a call and gets its worker's id."""

import os
from pathlib import Path

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from libbreaker import _multiprocess, circuit_for
from libbreaker.prometheus import share_metrics

_multiprocess.INTERVAL, _multiprocess.REST = 0.02, 0
share_metrics()
breaker = circuit_for("db", histogram=True, max_concurrent=10)
# With --preload, the master makes this call, and each worker inherits its count.
breaker.execute(int, command="start")


def answer(path):
    if path == "/metrics":
        collectors = CollectorRegistry()
        MultiProcessCollector(collectors)
        return generate_latest(collectors)
    if path == "/trip":
        breaker.trip("1h")
    else:
        breaker.execute(int, command=Path(path).name)
    return str(os.getpid()).encode()


def wsgi(environ, start_response):
    start_response("200 OK", [])
    return [answer(environ["PATH_INFO"])]


async def asgi(scope, _, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": answer(scope["path"])})
