import asyncio
import inspect
import json
import subprocess
import urllib.request

import pytest

from http_origin import serving
from libbreaker import ManualClock
from support import ROOT


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs each `async def` test on an event loop of its own."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True


@pytest.fixture
def clock():
    return ManualClock()


class Server:
    def __init__(self, url):
        self.url = url

    def control(self, route):
        with urllib.request.urlopen(f"{self.url}/control/{route}") as response:
            return json.load(response)

    def stats(self):
        return self.control("stats")


@pytest.fixture(scope="session")
def running_server():
    command = ["node", ROOT / "examples/demo/server.mjs", "--exit-with-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Server(process.stdout.readline().strip())


@pytest.fixture
def server(running_server):
    running_server.control("clear")
    return running_server


@pytest.fixture
def origin(clock):
    with serving(clock) as origin:
        yield origin
