"""Stored samples of what releases have written. They never change, and every later release reads them."""

import json
import re
import time
from pathlib import Path

from stores import on_both_stores

HERE = Path(__file__).parent


def load(fleet, sample):
    """Puts a list of Redis commands or a folder in the store, with its times moved from when it was taken to now."""
    shift = (int(time.time()) - 1_700_000_000) * 10**6

    def read(path):
        return re.sub(r"\b(?:169|170)\d{13}\b", lambda moment: str(int(moment[0]) + shift), path.read_text())

    if fleet.redis:
        for command in json.loads(read(HERE / sample)):
            fleet.redis.cli(*command)
    else:
        fleet.store.path.mkdir()
        for path in (HERE / sample).iterdir():
            (fleet.store.path / path.name).write_text(read(path))


def test_format_1_is_still_read(fleet):
    load(fleet, "format-1.json")
    [opened], [closed], [probing] = (fleet.add("python", name=name) for name in ("open", "closed", "probing"))
    assert fleet.states([opened, closed, probing]) == ["open", "closed", "half_open"]
    assert fleet.call(probing) == "rejected"

    [member] = fleet.add("python", name="closed", failure_count=5, window="1h")
    fleet.fail(member)
    fleet.sync([member])
    assert member.ask("state") == "closed"
    fleet.fail(member)
    fleet.reach("open", [member, closed])


@on_both_stores
def test_causes_overrides_history_and_dry_runs_of_format_1_are_still_read(fleet):
    # The journal also has a swap that lost, a seal, and a swap after that. Either swap would close a breaker.
    load(fleet, "format-1-facts.json" if fleet.redis else "folder-1")
    survey = fleet.command("list")
    found = {breaker["name"]: breaker for breaker in survey["breakers"]}
    assert {name: (it["state"], it["members"]) for name, it in found.items()} == {
        "payments": ("open", 0),
        "mail": ("open", 0),
        "search": ("closed", 0),
        "maps": ("closed", 0),
        "api": ("closed", 1),
    }
    cause = found["payments"]["cause"]
    assert [cause[key] for key in ("rule", "failures", "voters", "error")] == ["failure_count", 2, 2, "HTTPError"]
    assert (cause["by"]["host"], found["mail"]["cause"]["note"]) == ("web-1", "migration")
    assert (found["search"]["dry_run"]["state"], found["search"]["dry_run"]["cause"]["voters"]) == ("open", 1)
    assert [(it["key"], it["value"], it["note"]) for it in found["maps"]["overrides"]] == [
        ("mode", "force_open", "rehearsal")
    ]
    assert [(entry["breaker"], entry["change"], entry["dry_run"]) for entry in fleet.command("log")] == [
        ("payments", "opened", False),
        ("search", "opened", True),
        ("mail", "tripped", False),
        ("maps", "set", False),
    ]

    registry = fleet.join()
    assert registry.ready()
    statuses = [registry.get(name).try_execute(lambda: None).status for name in ("payments", "mail", "search", "maps")]
    assert statuses == ["rejected", "rejected", "ok", "rejected"]
    # The sample holds one failure of each kind of member.
    for mode in ["dry_run", "enforce"]:
        [member] = fleet.add("python", mode=mode, failure_count=2, window="1h", open_for="1h")
        assert (member.ask("state"), fleet.fail(member)) == ("closed", "failed")
        fleet.reach("open", [member])
    assert registry.ready()
    assert registry.errors == []
