"""Real processes acting together. core/tests/fleet has the finer rules, on simulated time."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from processes import wait_until
from stores import on_both_stores

HOSTS = "node", "python", "java"
pytestmark = on_both_stores


def spread(members, kind):
    wait_until(lambda: all(member.times(kind) for member in members))
    times = [member.times(kind)[-1] for member in members]
    return max(times) - min(times)


def test_three_languages_open_probe_and_close_together(fleet):
    members = fleet.add(*HOSTS, open_for="1s")
    running, probes = True, []

    def traffic(member):
        while running:
            opened, started = all(other.times("opened") for other in members), time.monotonic()
            if fleet.call(member) == "failed" and opened:
                probes.append(started)
            time.sleep(0.02)

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(traffic, member) for member in members]
        try:
            wait_until(lambda: fleet.api.requests() > 30)
            fleet.api.control("health/down")
            assert spread(members, "opened") < 0.25
            before = fleet.api.requests()
            wait_until(lambda: len(probes) == 3)
            assert fleet.api.requests() - before == 3
            assert all(later - earlier > 0.9 for earlier, later in pairwise(probes))
            fleet.api.control("health/up")
            assert spread(members, "closed") < 0.25
        finally:
            running = False
    assert [caller.result() for caller in callers] == [None] * 3
    assert [member.leave() for member in members] == [0] * 3


def test_trip_and_reset_reach_idle_processes(fleet):
    members = fleet.add(*HOSTS, open_for="1h")
    for count, (tripper, resetter) in enumerate(pairwise([*members, members[0]]), 1):
        for member, command, kind in [(tripper, "trip", "opened"), (resetter, "reset", "closed")]:
            member.ask(command)
            wait_until(lambda kind=kind, count=count: all(len(other.times(kind)) == count for other in members))


def test_eight_single_failures_meet_a_count_of_eight(fleet):
    members = fleet.add(*["python"] * 8, failure_count=8, window="1min", open_for="1h")
    assert {fleet.fail(member) for member in members[:7]} == {"failed"}
    fleet.sync(members)
    assert set(fleet.states(members)) == {"closed"}
    fleet.fail(members[7])
    fleet.reach("open", members)


@pytest.mark.parametrize("size", [2, 5])
def test_one_sick_process_opens_only_itself(fleet, size):
    sick, *healthy = members = fleet.add(*["python"] * size, consecutive_failures=3, open_for="1h")
    assert {fleet.call(member) for member in healthy} == {"ok"}
    assert [fleet.fail(sick) for _ in range(4)] == ["failed"] * 3 + ["rejected"]
    fleet.sync(members)
    assert fleet.states(members) == ["open"] + ["closed"] * len(healthy)


def test_dry_runs_open_nobody_unless_they_trip(fleet):
    watchers = fleet.add("python", "node", mode="dry_run", consecutive_failures=1, quorum="0%", open_for="1h")
    members = watchers + fleet.add("python", consecutive_failures=1, quorum="0%")
    assert {fleet.fail(watcher) for watcher in watchers * 2} == {"failed"}
    fleet.sync(members)
    assert fleet.states(members) == ["open", "open", "closed"]
    watchers[0].ask("trip")
    fleet.sync(members)
    assert fleet.states(members) == ["open", "open", "open"]


def test_a_late_probe_does_not_overwrite_a_newer_state(fleet):
    [prober], [operator] = fleet.add("python", open_for="200ms"), fleet.add("python", open_for="1h")
    prober.ask("trip")
    wait_until(lambda: prober.ask("state") == "half_open")
    prober.ask("ready")
    prober.tell(f"call {fleet.api.url}/slow/500")
    wait_until(fleet.api.requests)
    prober.process.send_signal(signal.SIGSTOP)
    operator.ask("trip")
    operator.ask("ready")
    time.sleep(0.5)
    prober.process.send_signal(signal.SIGCONT)
    assert prober.answers.get() == "ok"
    fleet.sync([prober, operator])
    assert fleet.states([prober, operator]) == ["open", "open"]


def test_a_killed_prober_costs_one_lease(fleet):
    doomed, survivor = members = fleet.add("python", "python", open_for="200ms", probe_lease="1500ms")
    doomed.ask("trip")
    fleet.reach("half_open", members)
    doomed.ask("ready")
    doomed.tell(f"call {fleet.api.url}/hang")
    wait_until(fleet.api.requests)
    doomed.process.kill()
    assert fleet.call(survivor) == "rejected"
    time.sleep(1.5)
    survivor.ask("ready")
    assert (fleet.call(survivor), survivor.ask("state")) == ("ok", "closed")


@pytest.mark.parametrize("host", HOSTS)
def test_a_script_that_makes_one_call_and_exits(fleet, host):
    def run(route, **options):
        [script] = fleet.add(host, preset="breaker_box", **options)
        status = fleet.call(script, route)
        assert script.leave() == 0
        return status

    assert [run("status/503") for _ in range(3)] == ["failed", "failed", "rejected"]
    epoch, until, *rest = fleet.store.record("api").split()
    assert round((int(until) - int(epoch)) / 60e6) == 60
    hour_earlier = [int(moment) - 3601_000_000 for moment in (epoch, until)]
    fleet.store.put_record("api", " ".join(map(str, hour_earlier + rest)))
    assert [run("api"), run("status/503")] == ["ok", "failed"]
