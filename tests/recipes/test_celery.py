# Celery has no types.
# mypy: disable-error-code="import-untyped, untyped-decorator"
from collections.abc import Iterator
from queue import SimpleQueue

import pytest
from celery.contrib.testing.worker import start_worker
from celery.exceptions import Retry
from celery.signals import task_retry
from tasks import app, client, notify, registry

from conftest import Server

EVENT = {"order": 7}
waits: SimpleQueue[float] = SimpleQueue()


@task_retry.connect
def note_wait(reason: Retry, **_: object) -> None:
    waits.put(reason.when)


@pytest.fixture(scope="module", autouse=True)
def worker() -> Iterator[None]:
    app.conf.update(
        broker_url="memory://", result_backend="cache+memory://", broker_transport_options={"polling_interval": 0.01}
    )
    with client, start_worker(app, perform_ping_check=False, shutdown_timeout=60):
        yield


@pytest.fixture(autouse=True)
def no_waits(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("tasks.random.uniform", min)
    while not waits.empty():
        waits.get()


def test_a_rejected_task_is_put_off_until_the_circuit_may_close(server: Server) -> None:
    notify.delay(server.url, EVENT).get(60, interval=0.01)
    breaker = registry.get(server.url)
    breaker.trip("1h")
    notify.apply_async([server.url, EVENT], retries=3)
    wait = waits.get(timeout=60)
    left = breaker.snapshot().retry_after
    assert left is not None and left <= wait <= 3600
    assert server.bodies == [EVENT]


def test_it_runs_once_the_breaker_lets_it(server: Server) -> None:
    breaker = registry.get(server.url)
    breaker.configure(mode="force_open")
    result = notify.delay(server.url, EVENT)
    assert waits.get(timeout=60) == 1
    assert server.bodies == []
    breaker.configure(mode="default")
    result.get(60, interval=0.01)
    assert server.bodies == [EVENT]


def test_a_failure_is_counted_and_retried(server: Server) -> None:
    server.statuses = [503]
    notify.delay(server.url, EVENT).get(60, interval=0.01)
    assert server.bodies == [EVENT, EVENT]
    assert registry.get(server.url).snapshot().failures == 1
