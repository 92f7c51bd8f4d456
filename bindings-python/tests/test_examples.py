import contextlib
import http.client
import socket
import urllib.request
from types import SimpleNamespace

import pytest

from http_clients import every_case, replay
from libbreaker import Registry
from support import PATIENCE, ROOT, examples_in, run_python

EXAMPLES = ROOT / "examples/python"


def test_processes_share_a_circuit_through_sqlite():
    assert run_python(EXAMPLES / "sqlite_storage.py").splitlines() == ["failed closed", "failed open", "rejected open"]


def test_the_custom_state():
    assert run_python(EXAMPLES / "custom_state.py").splitlines() == [
        "ValueError closed score 1 of 10",
        "TimeoutError closed score 6 of 10",
        "TimeoutError open score 11 of 10",
        "CircuitOpenError open score 11 of 10",
    ]


def test_the_statsd_monitor():
    with socket.socket(type=socket.SOCK_DGRAM) as statsd:
        statsd.bind(("127.0.0.1", 0))
        statsd.settimeout(PATIENCE)
        run_python(EXAMPLES / "statsd_monitor.py", str(statsd.getsockname()[1]))
        metrics = [statsd.recv(100).decode().removeprefix("breaker.payments.") for _ in range(4)]
    assert [metric.split(":")[0] for metric in metrics[:2]] == ["success", "failure"]
    assert metrics[2:] == ["open:1|g", "open:0|g"]


@pytest.mark.parametrize("page", ["python.md", "python-clients.md"])
def test_the_manuals_code_runs(tmp_path, monkeypatch, server, page):
    monkeypatch.chdir(tmp_path)
    for code in examples_in(page, tmp_path):
        # Those that need a gRPC server are run by grpc_suite_calls.py.
        if "import grpc" not in code:
            run_python("-c", code.replace("https://api.example.com", server.url).replace("https://", "http://"))


@pytest.fixture(scope="module")
def without_adapter(tmp_path_factory, running_server):
    [code] = (code for code in examples_in("python-clients.md", tmp_path_factory.mktemp("docs")) if "urllib" in code)
    exec(code.replace("https://api.example.com", running_server.url), names := {})
    return names


@every_case
def test_the_manuals_client_with_no_adapter_follows_the_rules(without_adapter, server, case):
    def send(method, url, body, headers):
        request = urllib.request.Request(url, body and body.encode(), headers or {}, method=method)
        status, content = without_adapter["send"](request)
        return SimpleNamespace(status_code=status, text=content.decode())

    registry = without_adapter["registry"] = Registry({"defaults": case["options"]})
    network_errors = (ConnectionError, http.client.IncompleteRead)
    replay(server, lambda **_: contextlib.nullcontext((registry, send)), case, network_errors, TimeoutError)


def test_a_short_soak():
    assert "add up" in run_python(ROOT / "bindings-python/tests/soak.py", "20000")
