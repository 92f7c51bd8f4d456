import json
import os
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from processes import MEMBERS, Dependency, Member, wait_until
from stores import open_store

from libbreaker import Registry

# tests/rules.mk builds these.
TARGET = Path(__file__).parents[2] / "target"
MEMBERS.update(c=[TARGET / "c/member"], old=[TARGET / "fleet/old/target/debug/member"])


class Watched(Registry):
    """A member in the test's own process, which keeps the message of each `store_error`."""

    def __init__(self, config):
        super().__init__(config)
        self.errors = errors = []
        self.on("store_error", lambda event: errors.append(event.message))


class Fleet:
    """A store of its own, and the members that a test adds."""

    def __init__(self, kind, folder, stack, api):
        self.folder, self.stack, self.api = folder, stack, api
        self.store = self.keep(open_store(kind, folder))
        self.redis = None if kind == "folder" else self.store
        self.configs = 0

    def keep(self, process):
        return self.stack.enter_context(closing(process))

    def config(self, store=None, **defaults):
        self.configs += 1
        path = self.folder / f"{self.configs}.json"
        path.write_text(json.dumps({"store": store or self.store.url, "defaults": defaults}))
        return path

    def add(self, *hosts, name="api", ready="true", environment=None, **options):
        config = self.config(**options)
        members = [self.keep(Member(host, config, name, **environment or {})) for host in hosts]
        assert [member.ask("ready") for member in members] == [ready] * len(members)
        return members

    def join(self, store=None, **defaults):
        return self.keep(Watched({"store": store or self.store.url, "defaults": defaults}))

    def run(self, *command, **options):
        """Runs a program of this folder with CONFIG set, and gives what it prints."""
        environment = os.environ | {"CONFIG": str(self.config(**options))}
        here = Path(__file__).parent
        return subprocess.check_output(command, cwd=here, env=environment, text=True, timeout=60).strip()

    def command(self, *words, store=None):
        """What the `breaker` command answers."""
        command = [os.environ["BREAKER"], *words, "--json", "--store", store or self.store.url]
        return json.loads(subprocess.check_output(command, timeout=60))

    def call(self, member, route="api"):
        return member.ask(f"call {self.api.url}/{route}")

    def fail(self, member):
        return self.call(member, "status/503")

    def states(self, members):
        return [member.ask("state") for member in members]

    def reach(self, state, members):
        wait_until(lambda: set(self.states(members)) == {state})

    def sync(self, members):
        """Has each send what it has, and then each read what the others sent."""
        assert {member.ask("ready") for member in members * 2} == {"true"}

    def act_together(self, members):
        wait_until(lambda: {member.ask("ready") for member in members} == {"true"})
        for command, state in [("reset", "closed"), ("trip", "open"), ("reset", "closed")]:
            members[0].ask(command)
            self.reach(state, members)

    def use_every_feature(self, store=None, environment=None):
        """Takes two new members and the command through all that a store does, with no `store_error`."""
        options = {"store": store, "environment": environment, "failure_count": 2, "window": "1min", "open_for": "1h"}
        members = self.add("python", "node", **options)
        assert [self.fail(member) for member in members] == ["failed"] * 2
        self.reach("open", members)
        [listed] = self.command("list", store=store)["breakers"]
        assert (listed["name"], listed["members"], listed["cause"]["rule"]) == ("api", 2, "failure_count")

        self.command("open", "api", "--for", "1ms", store=store)
        wait_until(lambda: self.call(members[0]) == "ok")
        self.reach("closed", members)
        self.command("set", "api", "mode=force_open", "--for", "1h", store=store)
        wait_until(lambda: self.call(members[1]) == "rejected")
        self.command("unset", "api", store=store)
        wait_until(lambda: self.call(members[1]) == "ok")
        changes = [entry["change"] for entry in self.command("log", store=store)]
        assert changes == ["opened", "tripped", "closed", "set", "unset"]

        self.act_together(members)
        assert [(member.leave(), member.times("store_error")) for member in members] == [(0, [])] * 2
        assert self.command("list", store=store)["processes"] == 0


@pytest.fixture(scope="session")
def api():
    with closing(Dependency()) as server:
        yield server


@pytest.fixture
def kind():
    """The kind of store, unless a test gives it as a parameter."""
    return "redis"


@pytest.fixture
def fleet(kind, tmp_path, api):
    api.control("clear")
    with ExitStack() as stack:
        yield Fleet(kind, tmp_path, stack, api)
