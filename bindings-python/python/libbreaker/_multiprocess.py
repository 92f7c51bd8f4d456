"""Keeps a registry's metrics in the folder that prometheus_client's `MultiProcessCollector` reads.

A thread copies them there, so that no call has to. It replaces whole files, so a scrape sees no half of a histogram,
and a gauge that has gone leaves nothing behind.
"""

import _thread
import atexit
import contextlib
import fcntl
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, Literal

from prometheus_client.mmap_dict import MmapedDict

from ._events import warn
from ._ledger import Ledger
from ._lock import changing
from ._registry import Registry

INTERVAL = 1.0
"""Seconds between two copies, at least."""
REST = 50
"""A large registry is copied less often, so that this takes one part in so many of a processor's time."""


class Files:
    """One process's files. Its counts outlast it, and its gauges stay only while it holds its lock."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # A process id can be used again, and prometheus_client splits a name at its underscores.
        self._owner = f"libbreaker-{os.getpid()}-{os.urandom(4).hex()}"
        self._written: dict[str, dict[str, float]] = {}
        self._lock: BinaryIO | None = None

    def write(self, by_file: dict[str, dict[str, float]]) -> None:
        # Whatever is missing is made again, as gunicorn's `on_starting` may empty the folder after a preload.
        if not (self._lock and Path(self._lock.name).exists()):
            self.unlock()
            self._lock = (self._folder / f"{self._owner}.lock").open("wb")
            fcntl.flock(self._lock, fcntl.LOCK_EX)
        for start in by_file.keys() | self._written.keys():
            path, values = self._folder / f"{start}_{self._owner}.db", by_file.get(start)
            if not values:
                path.unlink(missing_ok=True)
            elif values != self._written.get(start) or not path.exists():
                self._replace(path, values)
        self._written = by_file

    def _replace(self, path: Path, values: dict[str, float]) -> None:
        draft = self._folder / f"{self._owner}.draft"
        draft.unlink(missing_ok=True)
        with contextlib.closing(MmapedDict(str(draft))) as file:  # type: ignore[no-untyped-call]
            for key, value in values.items():
                file.write_value(key, value, 0.0)  # type: ignore[no-untyped-call]
        draft.replace(path)

    def unlock(self) -> None:
        """In the child of a fork, this closes only its copy, and the parent keeps the lock."""
        if self._lock:
            self._lock.close()
        self._lock = None

    def remove_gauges_of_the_dead(self) -> None:
        """uvicorn has no hook for a worker's end, so the living do it."""
        for lock in self._folder.glob("libbreaker-*.lock"):
            with contextlib.suppress(BlockingIOError, FileNotFoundError), lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                for path in (*self._folder.glob(f"gauge_*_{lock.stem}.db"), lock.with_suffix(".draft"), lock):
                    path.unlink(missing_ok=True)


class Repeater:
    """Runs `action` from time to time in a thread of its own, and a last time when it is stopped."""

    def __init__(self, action: Callable[[bool], None], at_once: bool) -> None:
        self._action, self._pid = action, os.getpid()
        # Each is held for as long as its name is true.
        self._wanted, self._running = threading.Lock(), threading.Lock()
        self._wanted.acquire()
        self._running.acquire()
        # A `threading.Thread` ends with an error if gevent patches the process, or it forks, after the start.
        _thread.start_new_thread(self._run, (0 if at_once else INTERVAL,))

    def _run(self, pause: float) -> None:
        last = False
        try:
            while not last:
                last = self._wanted.acquire(timeout=pause)
                # Under gevent this is a greenlet, which lives on in the child of a fork.
                if os.getpid() != self._pid:
                    return
                before = time.thread_time()
                try:
                    self._action(last)
                except Exception as error:
                    warn("copying the metrics to PROMETHEUS_MULTIPROC_DIR", error)
                pause = max(INTERVAL, REST * (time.thread_time() - before))
        finally:
            self._running.release()

    def stop(self) -> None:
        with contextlib.suppress(RuntimeError):  # Another thread is stopping it too.
            self._wanted.release()
        with self._running:
            pass


class Publisher:
    """Only one thread at a time copies, and no lock is held meanwhile, since a reading can run listeners."""

    def __init__(self, registry: Registry, folder: Path) -> None:
        self._ledger, self._folder, self._files = Ledger(registry), folder, Files(folder)
        self._repeater: Repeater | None = None
        # gunicorn's master must not add its limits, or a state that never changes, to those of its workers.
        # So a process that forks shows no gauges, unless it goes on to make calls.
        self._role: Literal["plain", "just forked", "master", "worker"] = "plain"

    def start(self, *, at_once: bool = True) -> None:
        with changing:
            if not self._repeater:
                self._repeater = Repeater(self._copy, at_once)

    def stop(self) -> None:
        if repeater := self._repeater:
            repeater.stop()
            with changing:
                if self._repeater is repeater:
                    self._repeater = None

    def _copy(self, last: bool) -> None:
        role, rose = self._role, self._ledger.update()
        if role == "just forked":
            self._role = "master"
        elif role == "master" and rose:
            self._role = "worker"
        gauges = {} if last or self._role == "master" else self._ledger.gauges
        by_file: dict[str, dict[str, float]] = {}
        for series, value in (self._ledger.counts | gauges).items():
            by_file.setdefault(series.file, {})[series.key] = value
        self._files.write(by_file)
        if last:
            self._files.unlock()
        self._files.remove_gauges_of_the_dead()

    def after_fork_in_parent(self) -> None:
        if self._role == "plain":
            self._role = "just forked"

    def after_fork_in_child(self) -> None:
        self._files.unlock()
        running, self._repeater, self._files, self._role = self._repeater, None, Files(self._folder), "plain"
        self._ledger.start_again()
        if running:
            # A child that is about to run another program should leave no files.
            self.start(at_once=False)


# One is kept after it has stopped, since a new one would count the registry's calls again.
publishers: dict[Registry, Publisher] = {}


def publisher_of(registry: Registry, folder: Path) -> Publisher:
    with changing:
        if registry not in publishers:
            new = publishers[registry] = Publisher(registry, folder)
            atexit.register(new.stop)
            os.register_at_fork(after_in_parent=new.after_fork_in_parent, after_in_child=new.after_fork_in_child)
        return publishers[registry]
