"""A rolling upgrade: members of the release that wrote format 1 share a Redis with today's."""

from itertools import permutations

import pytest
from processes import wait_until

both_ways = pytest.mark.parametrize("hosts", list(permutations(["old", "python"])), ids=" then ".join)


def assert_no_store_error(members):
    assert [member.times("store_error") for member in members] == [[]] * len(members)


@both_ways
def test_their_failures_are_pooled(fleet, hosts):
    first, second = members = fleet.add(*hosts, failure_count=2, window="1min", open_for="1h")
    assert fleet.fail(first) == "failed"
    fleet.sync(members)
    assert fleet.states(members) == ["closed", "closed"]
    assert fleet.fail(second) == "failed"
    fleet.reach("open", members)
    assert_no_store_error(members)


@both_ways
def test_each_follows_the_others_trip_and_reset(fleet, hosts):
    members = fleet.add(*hosts, open_for="1h")
    for member, command, state in [
        (0, "trip", "open"),
        (0, "reset", "closed"),
        (0, "trip", "open"),
        (1, "reset", "closed"),
    ]:
        members[member].ask(command)
        fleet.reach(state, members)
    assert_no_store_error(members)


@both_ways
def test_they_send_one_probe_between_them(fleet, hosts):
    prober, other = members = fleet.add(*hosts, open_for="300ms", probe_lease="1min")
    other.ask("trip")
    fleet.reach("half_open", members)
    prober.ask("ready")
    prober.tell(f"call {fleet.api.url}/slow/1500")
    wait_until(fleet.api.requests)
    assert {fleet.call(other) for _ in range(10)} == {"rejected"}
    assert prober.answers.get(timeout=30) == "ok"
    fleet.reach("closed", members)
    assert fleet.api.requests() == 1
    assert_no_store_error(members)


@pytest.mark.parametrize("since", ["before the registry", "after the registry"])
def test_a_new_breaker_starts_from_an_old_members_trip(fleet, since):
    [old] = fleet.add("old", open_for="1h")
    registry = fleet.join() if since == "after the registry" else None
    assert registry is None or registry.ready()
    old.ask("trip")
    fleet.sync([old])
    registry = registry or fleet.join()
    assert registry.ready()
    assert registry.get("api").state == "open"


def test_an_old_trip_is_not_explained_by_the_cause_before_it(fleet):
    old, _ = members = fleet.add("old", "python", open_for="1h")
    fleet.command("open", "api", "--for", "1h", "--note", "migration")
    fleet.reach("open", members)
    old.ask("trip")
    fleet.sync(members)
    why = fleet.command("why", "api")
    assert (why["state"], why["cause"]) == ("open", None)


def test_a_dry_run_opens_no_old_member(fleet):
    options = {"failure_count": 2, "window": "1min", "open_for": "1h"}
    old, watchers = fleet.add("old", **options), fleet.add("python", "node", mode="dry_run", **options)
    assert [fleet.fail(watcher) for watcher in watchers] == ["failed"] * 2
    fleet.reach("open", watchers)
    fleet.sync(old)
    assert fleet.states(old) == ["closed"]


def test_the_command_lists_and_opens_an_old_members_breaker(fleet):
    old = fleet.add("old", window="1min")
    assert fleet.call(old[0]) == "ok"
    fleet.sync(old)
    [listed] = fleet.command("list")["breakers"]
    assert (listed["name"], listed["state"], listed["older_members"]) == ("api", "closed", 1)
    fleet.command("open", "api", "--for", "1h")
    fleet.reach("open", old)
    fleet.command("close", "api")
    fleet.reach("closed", old)
    assert_no_store_error(old)
