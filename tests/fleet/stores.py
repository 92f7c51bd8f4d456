"""The kinds of store, as a test sees them from outside."""

import json
import os
import subprocess
import time
from contextlib import suppress
from itertools import takewhile

import pytest
from processes import Process, Redis, free_port, wait_until

on_both_stores = pytest.mark.parametrize("kind", ["redis", "folder"])


class Server(Redis):
    def record(self, name):
        return self.cli("get", f"libbreaker:{{v1}}:record:{name}")

    def put_record(self, name, text):
        self.cli("set", f"libbreaker:{{v1}}:record:{name}", text)

    def empty(self):
        self.cli("flushall")

    def lose(self):
        self.close()

    def restore(self):
        self.restart()


class Folder:
    def __init__(self, path):
        self.path, self.url = path, path.as_uri()

    def journal(self):
        return max(self.path.glob("journal-*[0-9]"), key=lambda path: int(path.name.removeprefix("journal-")))

    def lines(self):
        """The journal's lines that are whole. There are none while it is missing."""
        lines = []
        with suppress(FileNotFoundError, ValueError):
            for line in self.journal().read_bytes().split(b"\n")[1:-1]:
                with suppress(ValueError):
                    lines.append(json.loads(line))
        return takewhile(lambda line: line != "seal", lines)

    def record(self, name):
        text = ""
        for swap in (line["swap"] for line in self.lines() if "swap" in line):
            if (swap["name"], swap["target"], swap["expected"]) == (name, "record", text):
                text = swap["text"]
        return text

    def put_record(self, name, text):
        now = time.time_ns() // 1000
        swap = {"id": 1, "name": name, "target": "record", "at": now, "expected": self.record(name), "text": text}
        with self.journal().open("a") as journal:
            journal.write(json.dumps({"swap": swap | {"end": now + 3600_000_000, "cause": "", "log": ""}}) + "\n")

    def empty(self):
        self.path.rename(self.path.with_name("emptied"))

    def lose(self):
        """Leaves a link to nowhere in its place, or the members would only make it again."""
        link = self.path.with_name("link")
        link.symlink_to("nowhere/at/all")

        def replaced():
            with suppress(FileNotFoundError):
                self.path.rename(self.path.with_name(f"lost-{time.time_ns()}"))
            with suppress(IsADirectoryError):
                return link.rename(self.path)

        wait_until(replaced)

    def restore(self):
        self.path.unlink()

    def close(self):
        pass


def open_store(kind, folder):
    return Folder(folder / "store") if kind == "folder" else Server(folder)


class Certificate:
    """A certificate for 127.0.0.1, and the authority that has signed it."""

    def __init__(self, folder, name):
        self.ca, ca_key, self.path, self.key = (
            folder / f"{name}-{part}.pem" for part in ("ca", "ca-key", "own", "key")
        )
        self.make(self.ca, ca_key, name)
        extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
        self.make(self.path, self.key, "server", "-CA", self.ca, "-CAkey", ca_key, *extensions.split())

    def make(self, path, key, subject, *options):
        request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={subject}".split()
        openssl = ["openssl", *request, *options, "-keyout", key, "-out", path]
        subprocess.run(openssl, check=True, capture_output=True)


class TlsServer(Server):
    def __init__(self, folder, *options):
        self.certificate, self.tls_port = Certificate(folder, "right"), free_port()
        files = ["--tls-key-file", self.certificate.key, "--tls-cert-file", self.certificate.path]
        super().__init__(folder, "--tls-port", self.tls_port, *files, "--tls-auth-clients", "no", *options)


class Proxy(Process):
    """Drives proxy.mjs."""

    def __init__(self, port, delay_ms=0):
        self.start(["node", os.path.join(os.path.dirname(__file__), "proxy.mjs"), port, delay_ms])
        self.port = int(self.process.stdout.readline())

    def cut(self, how):
        """Ends every connection with a `reset` or a `close`, and gives how many there were."""
        print(how, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())
