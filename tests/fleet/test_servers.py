"""Servers that multiply themselves. Each copy must count as a member of its own."""

import os
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

from processes import Process, free_port, wait_until
from stores import on_both_stores

HERE = Path(__file__).parent
pytestmark = on_both_stores


def test_gunicorn_with_preload(fleet):
    options = {"failure_count": 2, "max_concurrent": 1, "window": "1min", "open_for": "1h"}
    [observer], address, server = fleet.add("python", **options), f"127.0.0.1:{free_port()}", Process()
    command = f"-m gunicorn --preload --workers 2 --bind {address} --config python:forked_app forked_app:app"
    environment = os.environ | {"CONFIG": str(fleet.config(**options)), "HOME": str(fleet.folder)}
    server.start([sys.executable, *command.split()], cwd=HERE, env=environment)
    fleet.keep(server)

    def page():
        with urlopen(f"http://{address}") as response:
            return response.read().decode()

    try:
        fleet.reach("open", [observer])
        wait_until(lambda: page() == "open 0")
        observer.ask("reset")
        wait_until(lambda: {page() for _ in range(10)} == {"closed 0"})
    finally:
        server.process.terminate()
        assert server.process.wait(30) == 0


def test_node_cluster_and_worker_threads(fleet):
    options = {"failure_count": 4, "window": "1min", "open_for": "1h"}
    environment = os.environ | {"CONFIG": str(fleet.config(**options))}
    subprocess.run(["node", HERE / "clustered.mjs"], env=environment, check=True, timeout=30)
    assert fleet.states(fleet.add("python", **options)) == ["open"]
