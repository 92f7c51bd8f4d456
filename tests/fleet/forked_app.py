"""A gunicorn application and its config. The master connects before it forks."""

import os

from libbreaker import Registry

registry = Registry.load(os.environ["CONFIG"])
breaker = registry.get("api")
registry.ready()
held_by_the_master = breaker.start()


def post_worker_init(worker):
    breaker.start().failure()


def app(environ, start_response):
    start_response("200 OK", [])
    return [f"{breaker.state} {breaker.snapshot().in_flight}".encode()]
