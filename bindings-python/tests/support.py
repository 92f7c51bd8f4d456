import asyncio
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Bounds a wait for something that must happen, so that a fault fails the test and does not hang it.
PATIENCE = 30
KINDS = ("started", "success", "failure", "ignored", "rejected", "retry", "fallback", "completed")
STATE_KINDS = ("opened", "half_opened", "closed")


class Down(Exception):
    pass


def ok():
    return "ok"


def fail():
    raise Down("down")


def raising(error):
    def target(*_):
        raise error

    return target


async def hang():
    await asyncio.Event().wait()


async def settle():
    """Lets every task go as far as it can."""
    for _ in range(12):
        await asyncio.sleep(0)


async def spawn(coroutine):
    task = asyncio.create_task(coroutine)
    await settle()
    return task


async def items_of(stream):
    return [item async for item in stream] if hasattr(stream, "__aiter__") else list(stream)


def until(condition):
    give_up = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.002)


def record(source, kinds=KINDS + STATE_KINDS):
    events = []
    for kind in kinds:
        source.on(kind, events.append)
    return events


def kinds(events):
    return [event.kind for event in events]


def assert_counts(breaker, **expected):
    snapshot = breaker.snapshot()
    assert {name: getattr(snapshot, name) for name in expected} == expected


def run_python(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=PATIENCE * 2)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def run_script(code):
    return run_python("-W", "ignore::DeprecationWarning", "-c", textwrap.dedent(code))


def examples_in(page, folder):
    paths = run_python(ROOT / "scripts/doc-examples", "python", "py", folder, ROOT / "docs" / page).splitlines()
    return [Path(path).read_text() for path in paths]
