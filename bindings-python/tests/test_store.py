"""How the fleet's thread meets the interpreter. The fleet's own rules are tested in tests/fleet."""

import asyncio
import gc
import os
import socket
import subprocess
import threading

import pytest

from libbreaker import Breaker, BreakerError, Registry
from support import Down, ok, raising, record, run_script, until


@pytest.fixture
def redis(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [os.environ["REDIS_SERVER"], "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        assert any("Ready to accept" in line for line in process.stdout)
        process.url = f"redis://127.0.0.1:{port}"
        yield process
        process.kill()


def member(redis):
    """A breaker whose registry nobody holds."""
    registry = Registry({"store": redis.url})
    breaker = registry.get("b")
    until(registry.ready)
    return breaker


async def test_an_idle_breaker_hears_the_fleet_and_an_async_call_claims_the_probe(redis):
    idle, other, heard = member(redis), member(redis), []
    gc.collect()
    idle.on("opened", lambda event: heard.append((event.rule, threading.current_thread() is threading.main_thread())))
    other.trip("100ms")
    until(lambda: heard)
    assert heard == [("trip", False)]
    until(lambda: idle.state == "half_open")
    while not (await idle.try_execute_async(ok)).ok:
        await asyncio.sleep(0.01)
    until(lambda: other.state == "closed")


def test_a_lost_store_is_an_event_with_an_error(redis):
    breaker = member(redis)
    events = record(breaker, ["store_error"])
    redis.kill()
    until(lambda: breaker.execute(ok) and events)
    assert isinstance(events[0].error, BreakerError) and str(events[0].error) == events[0].message


def test_the_interpreter_exits_cleanly_with_the_fleets_thread_in_a_listener(redis):
    script = f"""
        import threading, time
        from libbreaker import Registry

        registries = [Registry({{"store": "{redis.url}"}}) for _ in range(2)]
        idle, other = (registry.get("b") for registry in registries)
        entered = threading.Event()
        idle.on("opened", lambda event: (entered.set(), [time.sleep(0.001) for _ in range(100)]))
        while not all(registry.ready() for registry in registries):
            pass
        other.trip("1h")
        entered.wait()
    """
    run_script(script)


def in_folder(folder):
    defaults = {"consecutive_failures": 2, "quorum": "0%", "open_for": "1h"}
    registry = Registry({"store": (folder / "store").as_uri(), "defaults": defaults})
    until(registry.ready)
    return registry


def in_a_stream(breaker):
    @breaker
    def items():
        yield 1
        raise Down("secret")

    with pytest.raises(Down):
        list(items())


@pytest.mark.parametrize(
    ("failing", "last_error"),
    [
        (lambda breaker: breaker.try_execute(raising(Down("secret"))), '"Down"'),
        (lambda breaker: breaker.start().failure(OSError("secret")), '"OSError"'),
        (in_a_stream, '"Down"'),
        (lambda breaker: breaker.start().failure(), ""),
    ],
)
def test_another_member_learns_the_type_of_the_last_error(tmp_path, failing, last_error):
    here, there = (in_folder(tmp_path).get("b") for _ in range(2))
    here.try_execute(raising(KeyError("older")))
    failing(here)
    until(lambda: f"; opened by process {os.getpid()} " in there.summary())
    assert there.summary().partition(", last error ")[2] == last_error


def test_a_new_breaker_starts_open_and_is_heard_even_if_it_is_slow_to_make(tmp_path, monkeypatch):
    first = in_folder(tmp_path)
    first.get("b").trip()
    until(first.ready)
    registry = in_folder(tmp_path)
    events, update_hooks = record(registry, ["opened"]), Breaker._update_hooks
    # The first exchange then comes before the breaker has said who listens.
    monkeypatch.setattr(Breaker, "_update_hooks", lambda self: (until(registry.ready), update_hooks(self)))
    assert registry.get("b").try_execute(ok).status == "rejected"
    until(lambda: events)
    assert [event.rule for event in events] == ["trip"]
