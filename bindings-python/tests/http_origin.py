"""A loopback server for what the demo's cannot do: move the test's clock, authenticate, and be a proxy."""

import contextlib
import gzip
import http.client
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass

    def answer(self, status=200, body=b"whole", **headers):
        self.send_response(status)
        for name, value in ({} if "transfer_encoding" in headers else {"content_length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        if "transfer_encoding" in headers:
            self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        self.wfile.write(body)

    def cut(self, status=200, **headers):
        self.answer(status, b"half", content_length=8, **headers)
        self.close_connection = True

    def trickle(self, **headers):
        """Never ends, and never pauses for long. Each byte takes a minute on the test's clock."""
        self.answer(body=b"", content_length=1_000_000, **headers)
        while True:
            self.wfile.write(b".")
            self.server.clock.advance("1min")
            time.sleep(0.005)

    def forward(self):
        target = urlsplit(self.path)
        assert target.hostname == "127.0.0.1"
        with contextlib.closing(http.client.HTTPConnection(target.netloc)) as connection:
            connection.request("GET", target.path)
            response = connection.getresponse()
            self.answer(response.status, response.read())

    def do_PUT(self):
        while self.rfile.readline() not in (b"0\r\n", b""):
            pass
        self.rfile.readline()
        self.do_GET()

    def do_GET(self):
        self.server.seen.append(self.path)
        match self.path:
            case "/trickle":
                self.trickle()
            case "/trickle-and-close":
                self.trickle(connection="close")
            case "/cut-once" if self.server.seen.count(self.path) == 1:
                self.cut()
            case "/cut-429":
                self.cut(429, retry_after=120)
            case "/cut-redirect":
                self.cut(302, location="/")
            case "/redirect":
                self.answer(302, location="/cut-once")
            case "/chunks":
                self.answer(body=b"2\r\nwh\r\n3\r\nole\r\n0\r\n\r\n", transfer_encoding="chunked")
            case "/cut-chunks":
                self.answer(body=b"4\r\nhalf\r\n", transfer_encoding="chunked")
                self.close_connection = True
            case "/gzip":
                self.answer(body=gzip.compress(b"whole"), content_encoding="gzip", set_cookie="flavour=plain")
            case "/bad-gzip":
                self.answer(content_encoding="gzip")
            case "/two-lengths":
                self.answer(content_length="5, 6")
            case "/digest" if "authorization" in self.headers:
                self.answer(503)
            case "/digest":
                self.answer(401, www_authenticate='Digest realm="shop", nonce="7", qop="auth"')
            case path if path.startswith("http://"):
                self.forward()
            case _:
                self.answer()


@contextlib.contextmanager
def serving(clock):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.clock, server.seen, server.url = clock, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
