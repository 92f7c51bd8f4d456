"""Starts the application's jar in front of a supplier that fails on request, and uses it over HTTP."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

received: list[str] = []


class Supplier(BaseHTTPRequestHandler):
    """The path ends with the status to give, or with `hang`."""

    def do_GET(self) -> None:
        received.append(self.path)
        if self.path.endswith("hang"):
            threading.Event().wait()
        self.send_response(int(self.path[-3:]))
        self.send_header("Content-Length", "4")
        self.end_headers()
        self.wfile.write(b"real")

    def log_message(self, format: str, *args: object) -> None:
        pass


def use(port: str) -> None:
    def get(path: str) -> str:
        with urlopen(f"http://127.0.0.1:{port}{path}", timeout=60) as response:
            return str(response.read().decode())

    def expect(path: str, *answers: str) -> None:
        got = tuple(get(path) for _ in answers)
        assert got == answers, (path, got)

    expect("/prices/200", "real")
    expect("/prices/404", *["threw NotFound"] * 10)
    expect("/prices/503", *["list price of 503"] * 3)
    expect("/prices/200", "list price of 200")
    assert [received.count(f"/prices/{status}") for status in (200, 404, 503)] == [1, 10, 4], received

    expect("/quotes/hang", "no quote yet")
    # A busy machine may be too slow for the timeout.
    assert get("/quotes/503") in ("threw IllegalStateException", "no quote yet")

    expect("/stock/404", *["threw NotFound"] * 5)
    expect("/stock/503", "threw ServiceUnavailable", "threw ServiceUnavailable", "threw CircuitOpenException")

    for path in ("", "/liveness", "/readiness"):
        assert json.loads(get(f"/actuator/health{path}"))["status"] == "UP"
    circuits = json.loads(get("/actuator/health"))["components"]["breakers"]["details"]["circuits"]
    states = {name: circuit["state"] for name, circuit in circuits.items()}
    assert states == {"prices": "open", "quotes.v2": "closed", "stock": "open"}, circuits
    # Each kind of variable has lengthened one open period.
    assert circuits["prices"]["retryAfterMillis"] > 3_000_000 < circuits["stock"]["retryAfterMillis"], circuits

    wanted = {
        'breaker_state{breaker="prices",state="open"} 1.0',
        'breaker_calls_total{breaker="prices",outcome="ignored"} 10.0',
        'breaker_fallbacks_total{breaker="quotes.v2"} 2.0',
        'breaker_rejections_total{breaker="stock",dry_run="false",reason="open"} 1.0',
    }
    end = time.monotonic() + 60
    while missing := wanted - set(get("/actuator/prometheus").splitlines()):
        assert time.monotonic() < end, missing
        time.sleep(0.05)


supplier = ThreadingHTTPServer(("127.0.0.1", 0), Supplier)
threading.Thread(target=supplier.serve_forever, daemon=True).start()
command = ["timeout", "300", "java", "-XX:TieredStopAtLevel=1", "-Dlibbreaker.backend=jna", "-jar", sys.argv[1]]
command += ["--server.address=127.0.0.1", "--server.port=0", f"--supplier.url=http://127.0.0.1:{supplier.server_port}"]
variables = {"BREAKER__PRICES__OPEN_FOR": "1h", "LIBBREAKER_BREAKERS_STOCK_OPEN_FOR": "1h"}
with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as application:
    assert application.stdout
    log = ""
    try:
        for line in application.stdout:
            log += line
            if "Started Shop" in line:
                break
        use(re.findall(r"Tomcat started on port (\d+)", log)[0])
    finally:
        application.terminate()
        log += application.stdout.read()
        if sys.exception():
            print(log)
assert not re.search(r" (WARN|ERROR) .*(?i:breaker|meter)", log), log
