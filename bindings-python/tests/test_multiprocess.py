import contextlib
import http.client
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.parser import text_string_to_metric_families

from libbreaker import ConfigError, Registry, _multiprocess
from libbreaker.prometheus import BreakerCollector, share_metrics
from support import PATIENCE, fail, ok, run_script, until

NAME = 'say "é"\n# HELP \\n {a="b"} 1'


class Page:
    def __init__(self, text):
        self.text, self.families = text, list(text_string_to_metric_families(text))
        # The two collectors spell a bucket's bound differently.
        self.samples = {
            (name, frozenset((key, float(text) if key == "le" else text) for key, text in labels.items())): value
            for family in self.families
            for name, labels, value, *_ in family.samples
        }

    def __call__(self, metric, **labels):
        """The sum of the samples that have these labels, or None if there is none."""
        wanted = f"breaker_{metric}"
        values = [value for (name, has), value in self.samples.items() if name == wanted and has >= {*labels.items()}]
        return sum(values) if values else None


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    monkeypatch.setattr(_multiprocess, "INTERVAL", 0.005)
    monkeypatch.setattr(_multiprocess, "REST", 0)
    # A hook cannot be taken back, and other tests fork.
    monkeypatch.setattr(os, "register_at_fork", lambda **_: None)
    yield tmp_path
    while _multiprocess.publishers:
        _multiprocess.publishers.popitem()[1].stop()


def scrape(*more):
    collectors = CollectorRegistry()
    MultiProcessCollector(collectors)
    for collector in more:
        collectors.register(collector)
    return Page(generate_latest(collectors).decode())


def test_one_process_shows_what_prometheus_gives_and_no_stale_gauge(folder, clock):
    config = {"defaults": {"histogram": True, "timeout": "2s"}, "bulkheads": {"pool": {"max_concurrent": 2}}}
    registry = Registry(config, clock=clock)
    share_metrics(registry)
    breaker = registry.get(NAME, consecutive_failures=1)
    for duration in ("500ms", "250ms", "250ms"):
        breaker.execute(lambda duration=duration: clock.advance(duration), command=NAME)
    breaker.execute(fail, None)
    own = Page(registry.prometheus())
    until(lambda: scrape().samples == own.samples)
    assert own("opened_by") == 1
    headings = [{(one.name, one.type, one.documentation) for one in page.families} for page in (scrape(), own)]
    assert headings[0] == headings[1]
    subprocess.run([os.environ["PROMTOOL"], "check", "metrics"], input=scrape().text.encode(), check=True)

    breaker.reset()
    breaker.configure(mode="dry_run")
    until(lambda: (page := scrape())("mode", mode="dry_run") and page("opened_by") is None)
    assert scrape()("mode", mode="enforce") is None


def test_counts_outlast_a_clear_and_an_eviction_and_come_once(folder):
    registry = Registry({"max_breakers": 1})
    share_metrics(registry)

    def call(breaker, times, total):
        for _ in range(times):
            breaker.execute(ok)
        until(lambda: scrape()("calls_total", breaker="a") == total and scrape()("state", breaker="a"))

    call(registry.get("a"), 2, total=2)
    registry.get("a").execute(ok)
    registry.clear()
    held = registry.get("a")
    call(held, 5, total=8)

    registry.get("b")
    until(lambda: scrape()("state", breaker="a") is None)
    assert scrape()("calls_total", breaker="a") == 8
    call(held, 1, total=9)


def test_registries_combine_as_workers_do(folder):
    (folder / "file").touch()
    stores = [(folder / "store").as_uri(), (folder / "file" / "store").as_uri()]
    registries = [Registry({"store": store}) for store in stores]
    for number, registry in enumerate(registries, 1):
        registry.get("a", max_concurrent=number, timeout=f"{number}s").execute(ok)
        share_metrics(registry)
    stop = share_metrics(registries[1])
    metrics = ("calls_total", "max_concurrent", "timeout_seconds", "store_up")
    until(lambda: [*map(scrape(), metrics)] == [2, 3, 2, 0])

    registries[1].get("a").execute(ok)
    stop()
    assert [*map(scrape(), metrics[:3])] == [3, 1, 1]
    until(lambda: scrape()("store_up") == 1)
    share_metrics(registries[1])
    until(lambda: [*map(scrape(), metrics)] == [3, 3, 2, 0])
    for registry in registries:
        registry.close()


def test_a_folder_that_is_emptied_is_filled_again(folder):
    registry = Registry()
    registry.get("a").execute(ok)
    share_metrics(registry)
    until(lambda: scrape()("state") and scrape()("calls_total") and scrape()("queued") == 0)
    for path in [*folder.iterdir()]:
        path.unlink()
    until(lambda: scrape()("state") == scrape()("calls_total") == 1)


def test_the_collector_warns_and_leaves_the_metrics_to_the_multiprocess_one(folder):
    registry = Registry()
    registry.get("a").execute(ok)
    with pytest.warns(RuntimeWarning, match=r"call share_metrics\(registry\)"):
        collector = BreakerCollector(registry)
    until(lambda: scrape()("calls_total") == 1)
    assert scrape(collector).text.count("# TYPE breaker_calls_total") == 1


@pytest.mark.parametrize("cause", ["Windows", "must be a folder"])
def test_a_collector_that_cannot_share_warns_and_serves_this_workers_metrics(folder, monkeypatch, cause):
    registry = Registry()
    registry.get("a").execute(ok)
    if cause == "Windows":
        monkeypatch.setattr("libbreaker.prometheus.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    else:
        monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(folder / "missing"))
    with pytest.warns(RuntimeWarning, match=f"only this worker's metrics.*{cause}"):
        collector = BreakerCollector(registry)
    assert Page(generate_latest(collector).decode())("calls_total") == 1


def test_bad_input_is_refused(folder, monkeypatch):
    with pytest.raises(TypeError, match="a Registry of libbreaker, not CollectorRegistry"):
        share_metrics(CollectorRegistry())
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(folder / "missing"))
    with pytest.raises(ConfigError, match=r"must be a folder .*missing"):
        share_metrics()
    monkeypatch.delenv("PROMETHEUS_MULTIPROC_DIR")
    with pytest.raises(ConfigError, match="needs PROMETHEUS_MULTIPROC_DIR"):
        share_metrics()


def test_a_parent_and_its_child_each_write_their_own_counts_as_they_exit(folder):
    run_script("""
        import os, sys
        from libbreaker import circuit_for
        from libbreaker.prometheus import share_metrics

        share_metrics()
        for _ in range(100):
            circuit_for("a").execute(int)
        child = os.fork()
        for _ in range(1 if child else 10):
            circuit_for("a").execute(int)
        if child:
            os.wait()
    """)
    assert (scrape()("calls_total"), scrape()("state")) == (111, None)


def test_a_process_that_forks_shows_gauges_again_once_it_makes_a_call(folder):
    registry = Registry()
    breaker = registry.get("a")
    share_metrics(registry)
    until(lambda: scrape()("state"))
    _multiprocess.publishers[registry].after_fork_in_parent()
    until(lambda: scrape()("state") is None)
    breaker.execute(ok)
    until(lambda: scrape()("state"))


class Server:
    """Checks at each scrape that no count has fallen."""

    def __init__(self, port):
        self.port, self.counts = port, {}

    def get(self, path):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == 200
            return response.read().decode()

    def shows(self, *expected):
        """Whether the calls, the sum of the limits and the open circuits are as expected."""
        page = Page(self.get("/metrics"))
        assert all(page.samples[series] >= count for series, count in self.counts.items())
        self.counts = {key: n for key, n in page.samples.items() if key[0].endswith(("_total", "_bucket", "_sum"))}
        calls = {page("calls_total"), page("call_duration_seconds_count")}
        return (calls, page("max_concurrent"), page("opened_by")) == ({expected[0]}, *expected[1:])


@contextlib.contextmanager
def serving(command):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = [sys.executable, "-m", *command.format(fd=listener.fileno()).split(), "--workers=2"]
        with subprocess.Popen(arguments, cwd=Path(__file__).parent, pass_fds=[listener.fileno()]) as process:
            try:
                yield Server(listener.getsockname()[1])
            finally:
                process.terminate()


GUNICORN = "gunicorn --no-control-socket --bind=fd://{fd}"


@pytest.mark.parametrize(
    "command",
    [
        f"{GUNICORN} metrics_app:wsgi",
        f"{GUNICORN} --preload metrics_app:wsgi",
        f"{GUNICORN} --preload --worker-class=uvicorn.workers.UvicornWorker metrics_app:asgi",
        "uvicorn --fd={fd} metrics_app:asgi",
    ],
)
def test_workers_come_and_go(folder, command):
    at_start = 0 if "--preload" in command else 1
    with serving(command) as server:
        calls = 2 * at_start or 1
        until(lambda: server.shows(calls, 20, None))
        for ending in (signal.SIGKILL, signal.SIGTERM):
            for _ in range(10):
                server.get("/call")
            calls += 10
            worker = int(server.get("/trip"))
            until(lambda calls=calls: server.shows(calls, 20, 1))

            os.kill(worker, ending)
            # A worker that is ending may drop a request, so the wait for that reads the folder.
            until(lambda: scrape()("opened_by") is None)
            calls += at_start
            until(lambda calls=calls: server.shows(calls, 20, None))
