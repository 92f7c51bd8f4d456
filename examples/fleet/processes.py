"""Starts and stops the parts of a fleet on loopback: Redis, the flaky server and the members."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any
from urllib.request import urlopen

HERE = Path(__file__).parent
REDIS_SERVER = Path(os.environ.get("REDIS_SERVER", "redis-server"))
MEMBERS = {
    "python": [sys.executable, str(HERE / "member.py")],
    "node": ["node", str(HERE / "member.mjs")],
    "java": ["java", "-XX:TieredStopAtLevel=1", "Member"],
}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until(condition: Callable[[], object], seconds: float = 20) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"not so after {seconds} s")
        time.sleep(0.01)


class Process:
    def start(self, command: Sequence[object], **options: Any) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(list(map(str, command)), stdin=pipe, stdout=pipe, text=True, **options)

    def close(self) -> None:
        with self.process:
            self.process.kill()


class Redis(Process):
    def __init__(self, folder: Path, *options: object, program: Sequence[object] = (REDIS_SERVER,)) -> None:
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        home = folder / f"redis-{self.port}"
        home.mkdir()
        self.command = [*program, "--bind", "127.0.0.1", "--port", self.port, "--dir", home, "--save", ""]
        self.command += ["--logfile", "log", *options]
        self.restart()

    def restart(self) -> None:
        self.start(self.command)
        wait_until(lambda: self.cli("ping") == "PONG")

    def cli(self, *words: object) -> str:
        command = [REDIS_SERVER.with_name("redis-cli"), "-p", self.port, *words]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True).stdout.strip()


class Dependency(Process):
    def __init__(self) -> None:
        self.start(["node", HERE.parent / "demo" / "server.mjs", "--exit-with-stdin"])
        self.url = self.process.stdout.readline().strip()

    def control(self, path: str) -> bytes:
        with urlopen(f"{self.url}/control/{path}") as response:
            return bytes(response.read())

    def requests(self) -> int:
        return int(json.loads(self.control("stats"))["requests"])


class Member(Process):
    """Drives member.py or one of its twins, and notes when each of its events arrives."""

    def __init__(self, host: str, config: Path, name: str, **environment: str) -> None:
        self.host = host
        self.events: list[tuple[str, float]] = []
        self.answers: SimpleQueue[str] = SimpleQueue()
        self.start([*MEMBERS[host], config, name], env=os.environ | environment)
        self.reader = Thread(target=self.read)
        self.reader.start()

    def read(self) -> None:
        for line in self.process.stdout:
            if line.startswith("event "):
                self.events.append((line.split()[1], time.monotonic()))
            else:
                self.answers.put(line.strip())
        self.answers.put("gone")

    def tell(self, command: str) -> None:
        print(command, file=self.process.stdin, flush=True)

    def ask(self, command: str) -> str:
        self.tell(command)
        return self.answers.get(timeout=30)

    def times(self, kind: str) -> list[float]:
        return [at for other, at in self.events if other == kind]

    def leave(self) -> int:
        """Ends its input, so that it exits by itself, and gives its exit status."""
        self.process.stdin.close()
        return self.process.wait(30)

    def close(self) -> None:
        self.process.kill()
        self.reader.join()
        super().close()
