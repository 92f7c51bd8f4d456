"""The runbook's commands, as it prints them, on real members."""

import re
import shlex
from pathlib import Path

from processes import wait_until

RUNBOOK = (Path(__file__).parents[2] / "docs/runbook.md").read_text()


def follow(fleet, heading, block=0, line=0):
    """Runs one line of a code block under this heading. `log` is not left following."""
    section = RUNBOOK.split(f"## {heading}\n")[1]
    text = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[block].splitlines()[line]
    commands = [shlex.split(part.removesuffix("--follow &"), comments=True) for part in text.split("&&")]
    assert {words[0] for words in commands} == {"breaker"}
    return [fleet.command(*(word for word in words[1:] if word != "--follow")) for words in commands][-1]


def test_seeing_and_forcing(fleet):
    members = fleet.add("python", "node", name="payments", failure_count=2, window="1min", open_for="1h")

    def calls_are(status):
        wait_until(lambda: {fleet.call(member) for member in members} == {status})

    assert [fleet.fail(member) for member in members] == ["failed"] * 2
    fleet.reach("open", members)
    assert follow(fleet, "What is open?")["breakers"][0]["state"] == "open"
    assert follow(fleet, "Why did it open?")["cause"]["rule"] == "failure_count"
    assert [entry["change"] for entry in follow(fleet, "Why did it open?", line=1)] == ["opened"]
    follow(fleet, "Let the calls through")
    calls_are("ok")
    follow(fleet, "Stop the calls")
    calls_are("rejected")
    follow(fleet, "Let the calls through", block=1)
    calls_are("ok")
    follow(fleet, "Let the calls through", block=1, line=1)
    calls_are("rejected")

    breaker = fleet.join().get("payments")
    follow(fleet, "Change a threshold")
    wait_until(lambda: breaker.snapshot().options["timeout"] == 5)


def test_a_rehearsal_opens_the_fleet_without_reaching_the_dependency(fleet):
    members = fleet.add("python", "node", name="recommendations", consecutive_failures=3, open_for="1h")
    assert follow(fleet, "Rehearse an outage") == []
    follow(fleet, "Rehearse an outage", line=1)
    fleet.sync(members)
    wait_until(lambda: {fleet.call(member) for member in members} == {"rejected"})
    assert fleet.api.requests() == 0
    follow(fleet, "Rehearse an outage", block=1)
    wait_until(lambda: {fleet.call(member) for member in members} == {"ok"})
