"""A store in Redis: its keys, and every way that it can fail."""

import json
import re
import signal
import socket
import subprocess
import sys
import time

import pytest
from processes import Redis, wait_until

from libbreaker import Registry

KEYS = [f"libbreaker:{{v1}}:{key}" for key in ("record:api", "reports:api", "changes")]


def refuse_password(redis):
    redis.cli("acl", "setuser", "app", "resetpass", ">another")
    redis.cli("client", "kill", "user", "app")


def restart(redis):
    redis.close()
    redis.restart()


def spoil(*command):
    def fault(redis):
        for key in KEYS:
            redis.cli("del", key)
            redis.cli(command[0], key, *command[1:])

    return fault


# How to break the store, and how to mend it if it does not mend itself.
FAULTS = {
    "killed": (Redis.close, Redis.restart),
    "frozen": (lambda r: r.process.send_signal(signal.SIGSTOP), lambda r: r.process.send_signal(signal.SIGCONT)),
    "password refused": (refuse_password, lambda redis: redis.cli("acl", "setuser", "app", ">secret")),
    "flushed": (lambda redis: redis.cli("flushall"), None),
    "restarted": (restart, None),
    "text under our keys": (spoil("set", "{oops"), None),
    "numbers under our keys": (spoil("set", "9007199254740000 9007199254740001 0 0 0 0"), None),
    "hashes under our keys": (spoil("hset", "field", "value"), None),
}


# How to make a server refuse writes, how to make it take them again, and what it says meanwhile.
REFUSALS = {
    "out of memory": (lambda _: ("config", "set", "maxmemory", 1), ("config", "set", "maxmemory", 0), "maxmemory"),
    "read only": (
        lambda fleet: ("replicaof", "127.0.0.1", silent_port(fleet)),
        ("replicaof", "no", "one"),
        "read only",
    ),
}


def silent_port(fleet):
    return fleet.keep(socket.create_server(("127.0.0.1", 0))).getsockname()[1]


def refused_commands(redis):
    return int(re.search(r"total_error_replies:(\d+)", redis.cli("info", "stats"))[1])


def with_user(fleet):
    redis = fleet.keep(Redis(fleet.folder, "--user", "app", "on", ">secret", "~libbreaker:*", "+@all"))
    return redis, redis.url.replace("//", "//app:secret@")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_store_costs_callers_nothing(fleet, fault):
    redis, store = with_user(fleet)
    [opened] = fleet.add("python", name="other", store=store, open_for="1h")
    [caller] = fleet.add("python", store=store, consecutive_failures=2, open_for="300ms")
    [idle] = fleet.add("python", store=store)
    opened.ask("trip")
    fleet.sync([opened])
    break_it, mend = FAULTS[fault]
    break_it(redis)

    assert [fleet.call(caller), *(fleet.fail(caller) for _ in range(2))] == ["ok", "failed", "failed"]
    wait_until(lambda: caller.times("opened"))
    wait_until(lambda: fleet.call(caller) == "ok")
    assert fleet.states([caller, opened]) == ["closed", "open"]
    if mend:
        wait_until(lambda: caller.times("store_error"))
        mend(redis)
        assert len(caller.times("store_error")) == 1

    wait_until(lambda: opened.ask("ready") == "true" and redis.cli("get", "libbreaker:{v1}:record:other"))
    assert opened.ask("state") == "open"
    idle.ask("ready")
    fleet.act_together([caller, idle])


def test_a_probe_gives_up_on_a_frozen_store_and_later_goes_without_it(fleet):
    [member] = fleet.add("python", open_for="100ms")
    member.ask("trip")
    wait_until(lambda: fleet.redis.cli("get", KEYS[0]))
    fleet.reach("half_open", [member])
    fleet.redis.process.send_signal(signal.SIGSTOP)
    assert fleet.call(member) == "rejected"
    wait_until(lambda: fleet.call(member) == "ok")


@pytest.mark.parametrize("host", ["python", "node", "java"])
def test_a_store_that_is_absent_at_the_start_is_joined_later(fleet, host):
    fleet.redis.close()
    members = fleet.add(host, "python", ready="false")
    assert fleet.call(members[0]) == "ok"
    wait_until(lambda: members[0].times("store_error"))
    fleet.redis.restart()
    fleet.act_together(members)


def test_buffers_stay_bounded_while_the_store_is_down(fleet):
    registry = Registry({"store": fleet.redis.url, "defaults": {"failure_rate": "90%", "window": "1h"}})
    breaker = registry.get("api")
    fleet.redis.close()
    for count in range(50_000):
        permit = breaker.start()
        permit.failure() if count % 2 else permit.success()
    fleet.redis.restart()
    wait_until(registry.ready)
    [report] = fleet.redis.cli("hvals", KEYS[1]).splitlines()
    slices = report.split()[5:]
    assert (len(slices), sum(map(int, slices[1::4])), sum(map(int, slices[2::4]))) == (16 * 4, 50_000, 25_000)
    registry.close()


def test_a_refused_password_is_in_no_event_or_snapshot(fleet):
    _, store = with_user(fleet)
    registry, events = Registry({"store": store.replace("secret", "hunter2")}), []
    registry.on("store_error", events.append)
    registry.get("api")
    assert not registry.ready()
    wait_until(lambda: events)
    assert "hunter2" not in f"{events} {events[0].error} {registry.snapshot()} {registry.prometheus()}"
    registry.close()


def test_keys_carry_their_prefix_and_expire(fleet):
    [staging], [production] = fleet.add("python", store=f"{fleet.redis.url}?prefix=staging"), fleet.add("python")
    fleet.call(production)
    staging.ask("trip")
    fleet.sync([staging, production])
    assert production.ask("state") == "closed"
    keys = fleet.redis.cli("keys", "*").split()
    presence = ["names", "names-count", "process:ID", "processes"]
    expected = [f"libbreaker:{{v1}}:{key}" for key in [*presence, "reports:api"]]
    expected += [
        f"staging:{{v1}}:{key}" for key in [*presence, "cause:api", "changes", "log", "record:api", "standing"]
    ]
    assert sorted(re.sub(r"\d+$", "ID", key) for key in keys) == sorted(expected)
    assert all(int(fleet.redis.cli("pttl", key)) > 0 for key in keys)


def test_reports_of_processes_that_have_left_do_not_pile_up(fleet):
    fleet.redis.cli("hset", KEYS[1], 1, "1 2 0 0 0", 2, "garbage")
    [member] = fleet.add("python")
    fleet.call(member)
    fleet.sync([member])
    assert fleet.redis.cli("hlen", KEYS[1]) == "1"


def test_a_registry_joins_and_leaves_as_it_is_configured(fleet):
    [operator], registry = fleet.add("python", open_for="1h"), Registry()
    breaker = registry.get("api")
    operator.ask("trip")
    registry.configure({"store": fleet.redis.url})
    wait_until(lambda: breaker.state == "open")
    registry.close()
    breaker.reset()
    time.sleep(0.2)
    fleet.sync([operator])
    assert (breaker.state, operator.ask("state")) == ("closed", "open")


def faketime_library():
    """The variables with which the `faketime` command loads its library into a program."""
    script = "import json, os; print(json.dumps(dict(os.environ)))"
    variables = json.loads(subprocess.check_output(["faketime", "-f", "+0", sys.executable, "-c", script]))
    return {name: value for name, value in variables.items() if name.startswith(("LD_", "DYLD_"))}


def test_wall_clocks_an_hour_apart_change_nothing(fleet):
    def add(offset):
        faked = faketime_library() | {"FAKETIME": offset, "DONT_FAKE_MONOTONIC": "1"}
        return fleet.add("python", failure_count=2, open_for="2s", environment=faked)

    early, late = members = add("-1h") + add("+1h")
    assert [fleet.fail(member) for member in members] == ["failed"] * 2
    fleet.reach("open", members)
    opened = time.monotonic()
    fleet.reach("half_open", members)
    assert 1 < time.monotonic() - opened < 3
    wait_until(lambda: fleet.call(late) == "ok")
    fleet.reach("closed", [early])


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_server_that_refuses_writes_says_why_once(fleet, refusal):
    registry = fleet.join(open_for="1h")
    breaker, [other] = registry.get("api"), fleet.add("python")
    assert registry.ready()
    refuse, relent, words = REFUSALS[refusal]
    assert fleet.redis.cli(*refuse(fleet)) == "OK"
    breaker.trip()
    wait_until(lambda: registry.errors)
    tries = refused_commands(fleet.redis)
    wait_until(lambda: not registry.ready() and refused_commands(fleet.redis) > tries + 5)
    assert other.ask("state") == "closed"

    fleet.redis.cli(*relent)
    fleet.reach("open", [other])
    [message] = registry.errors
    assert words in message
    assert not re.search("table|user_script|f_[0-9a-f]{40}", message)


def test_a_denied_xread_is_named_once_and_trips_still_arrive(fleet):
    fleet.redis.cli("acl", "setuser", "app", "on", ">secret", "~libbreaker:*", "+@all", "-xread")
    registry = fleet.join(store=fleet.redis.url.replace("//", "//app:secret@"))
    breaker, [operator] = registry.get("api"), fleet.add("python", open_for="1h")
    wait_until(lambda: registry.errors)
    for command, state in [("trip", "open"), ("reset", "closed")]:
        operator.ask(command)
        wait_until(lambda state=state: breaker.state == state)
    [message] = registry.errors
    assert "xread" in message.lower()


def test_every_feature_works_on_this_version_of_redis(fleet):
    fleet.use_every_feature()
