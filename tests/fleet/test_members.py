"""Members that only poll, only watch, come late or go suddenly, on either store."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from processes import Process, wait_until
from stores import on_both_stores

pytestmark = on_both_stores


def test_polling_ready_does_not_block_recovery(fleet):
    poller, caller = members = fleet.add("python", "python", open_for="100ms", probe_lease="1h")
    caller.ask("trip")
    fleet.reach("half_open", members)
    wait_until(lambda: poller.ask("ready") == "true" and len(fleet.store.record("api").split()) > 6)
    with ThreadPoolExecutor() as pool:
        polling = pool.submit(wait_until, lambda: poller.ask("ready") == "true" and poller.times("closed"))
        wait_until(lambda: fleet.call(caller) == "ok")
        polling.result()
    assert fleet.states(members) == ["closed", "closed"]


def test_trip_and_reset_arrive_from_every_mode(fleet):
    members = fleet.add("python")
    for mode in ["enforce", "dry_run", "force_open", "force_closed", "disabled"]:
        registry = fleet.join(mode=mode, open_for="1h")
        breaker = registry.get("api")
        for order, state in [(breaker.trip, "open"), (breaker.reset, "closed")]:
            order()
            assert registry.ready(), mode
            assert (fleet.store.record("api").split()[1] != "0") == (state == "open"), mode
            fleet.reach(state, members)


@pytest.mark.parametrize("mode", ["enforce", "dry_run", "disabled"])
def test_ready_is_false_until_a_trip_has_arrived(fleet, mode):
    [member] = fleet.add("python", mode=mode, open_for="1h")
    fleet.store.lose()
    member.ask("trip")
    assert member.ask("ready") == "false"
    fleet.store.restore()
    wait_until(lambda: member.ask("ready") == "true")
    assert fleet.states(fleet.add("python")) == ["open"]


def test_a_breaker_that_is_made_late_obeys_a_standing_trip_at_once(fleet):
    [operator] = fleet.add("python", open_for="1h")
    operator.ask("trip")
    assert operator.leave() == 0
    ways = ["ready", "ready, then fork", "fork"]
    assert {way: fleet.run(sys.executable, "late.py", way) for way in ways} == dict.fromkeys(ways, "50")
    assert fleet.run("node", "late.mjs") == "50"


def test_a_dry_run_predicts_the_openings_of_a_fleet_that_enforces(fleet):
    def join(mode):
        registry, events = fleet.join(mode=mode, failure_count=3, window="1min", open_for="1h"), []
        registry.on("opened", lambda it: events.append((it.rule, it.previous, it.window_calls, it.window_failures)))
        return registry, registry.get("api"), events

    def fail_once_each(members):
        for registry, breaker, _ in members:
            assert registry.ready()
            assert breaker.state == "closed"
            breaker.start().failure()
            assert registry.ready()
        wait_until(lambda: all(events for _, _, events in members))
        return [list(events) for _, _, events in members]

    watching, enforcing = ([join(mode) for _ in range(3)] for mode in ("dry_run", "enforce"))
    predicted = fail_once_each(watching)
    assert fleet.store.record("api") == ""
    assert fail_once_each(enforcing) == predicted == [[("failure_count", "closed", 3, 3)]] * 3


def test_terminated_workers_leave_no_thread_connection_or_vote(fleet):
    def threads():
        names = []
        for task in Path(f"/proc/{server.process.pid}/task").iterdir():
            with suppress(FileNotFoundError, ProcessLookupError):
                names.append((task / "comm").read_text())
        return [name for name in names if name.startswith("breaker-")]

    options, server = {"consecutive_failures": 1, "window": "1s", "open_for": "1h"}, Process()
    environment = os.environ | {"CONFIG": str(fleet.config(**options))}
    server.start(["node", Path(__file__).with_name("terminated.mjs")], env=environment)
    fleet.keep(server)
    assert [server.process.stdout.readline().strip() for _ in range(4)] == ["open true"] * 3 + ["terminated"]
    terminated = time.monotonic()
    wait_until(lambda: not threads())
    if fleet.redis:
        wait_until(lambda: len(fleet.redis.cli("client", "list").splitlines()) == 1)
    assert fleet.command("list")["processes"] == 0

    # A vote lasts for three heartbeats after the last one.
    time.sleep(max(0, terminated + 3.5 - time.monotonic()))
    [member] = fleet.add("python", **options)
    assert fleet.fail(member) == "failed"
    fleet.sync([member])
    assert (member.ask("state"), fleet.store.record("api"), server.process.poll()) == ("open", "", None)


def test_members_and_the_command_use_every_feature(fleet):
    fleet.use_every_feature()


def test_overrides_outlast_a_store_that_comes_back_empty_and_their_removal_stands(fleet):
    [member] = fleet.add("python")
    fleet.command("set", "api", "mode=force_open", "--for", "1h", "--note", "stop")
    fleet.reach("open", [member])
    fleet.sync([member])
    fleet.store.empty()
    wait_until(lambda: member.ask("ready") == "true" and fleet.command("why", "api")["overrides"])
    assert [(it["value"], it["note"]) for it in fleet.command("why", "api")["overrides"]] == [("force_open", "stop")]
    assert (member.times("closed"), fleet.states(fleet.add("node"))) == ([], ["open"])

    fleet.command("unset", "api")
    fleet.reach("closed", [member])
    fleet.sync([member])
    assert fleet.command("why", "api")["overrides"] == []


def test_a_killed_member_does_not_hide_an_override_of_the_mode(fleet):
    doomed, _ = fleet.add("python", "python")
    doomed.process.kill()
    fleet.command("set", "api", "mode=FORCE-OPEN", "--for", "1h")
    assert fleet.command("why", "api")["effective_state"] == "force_open"
    fleet.command("unset", "api")
    assert fleet.command("close", "api")["warnings"] == []
