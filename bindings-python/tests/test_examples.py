import socket

from support import PATIENCE, ROOT, run_python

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


def test_the_manuals_code_runs(tmp_path, monkeypatch, server):
    monkeypatch.chdir(tmp_path)
    for path in run_python(ROOT / "scripts/doc-examples", "python", "py", ".", ROOT / "docs/python.md").splitlines():
        code = (tmp_path / path).read_text().replace("https://api.example.com", server.url)
        run_python("-c", code.replace("https://", "http://"))


def test_a_short_soak():
    assert "add up" in run_python(ROOT / "bindings-python/tests/soak.py", "20000")
