import json
from contextlib import ExitStack, closing

import pytest
from processes import Dependency, Member, Redis, wait_until


class Fleet:
    """A Redis of its own, and the members that a test adds."""

    def __init__(self, folder, stack, api):
        self.folder, self.stack, self.api = folder, stack, api
        self.redis = self.keep(Redis(folder))
        self.configs = 0

    def keep(self, process):
        return self.stack.enter_context(closing(process))

    def config(self, store=None, **defaults):
        self.configs += 1
        path = self.folder / f"{self.configs}.json"
        path.write_text(json.dumps({"store": store or self.redis.url, "defaults": defaults}))
        return path

    def add(self, *hosts, name="api", ready="true", environment=None, **options):
        config = self.config(**options)
        members = [self.keep(Member(host, config, name, **environment or {})) for host in hosts]
        assert [member.ask("ready") for member in members] == [ready] * len(members)
        return members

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


@pytest.fixture(scope="session")
def api():
    with closing(Dependency()) as server:
        yield server


@pytest.fixture
def fleet(tmp_path, api):
    api.control("clear")
    with ExitStack() as stack:
        yield Fleet(tmp_path, stack, api)
