"""The recipes themselves are modules that scripts/doc-examples writes to a folder on PYTHONPATH."""

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMPLETION = json.dumps({"choices": [{"message": {"role": "assistant", "content": "hello"}}]}).encode()


class Server(ThreadingHTTPServer):
    """Answers each POST with the next of `statuses`, and then with 200. None is no answer."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.statuses: list[int | None] = []
        self.bodies: list[object] = []


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        self.server.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status is None:
            self.rfile.read()
            return
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(COMPLETION)))
        self.end_headers()
        self.wfile.write(COMPLETION)


@pytest.fixture(scope="session")
def ports() -> Iterator[ExitStack]:
    """Keeps every port to the end, since a test that got an earlier one's would also get its breaker."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def server(ports: ExitStack) -> Iterator[Server]:
    server = ports.enter_context(Server())
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.shutdown()
