"""A call's own `retries`, in the forms that the scenarios do not use."""

import pytest

from libbreaker import Breaker, ConfigError, Registry
from support import Down, assert_counts, fail, items_of, ok


class Service:
    def get(self):
        fail()

    async def get_async(self):
        fail()

    def stream(self):
        yield fail()


@pytest.mark.parametrize("name", ["get", "get_async", "stream"])
@pytest.mark.parametrize(
    "call",
    [
        lambda breaker, name: breaker.wrap(retries=2)(getattr(Service(), name))(),
        lambda breaker, name: breaker.execute_method(Service(), name, retries=2),
    ],
)
async def test_they_replace_the_breakers(name, call):
    async def finish(given):
        await (given if hasattr(given, "__await__") else items_of(given))

    breaker = Breaker("b", retry_delay=0)
    with pytest.raises(Down):
        await finish(call(breaker, name))
    assert_counts(breaker, failures=3)


def test_they_replace_the_commands(clock):
    breaker = Registry({"breakers": {"db": {"commands": {"read": {"retries": 2}}}}}, clock=clock).get("db")
    assert [breaker.try_execute(fail, command="read", retries=own).attempts for own in (None, 1)] == [3, 2]


@pytest.mark.parametrize("retries", [-1, 1.5, True, "many", float("nan"), 10**10, [1]])
def test_a_bad_number_is_refused_before_the_call(retries):
    breaker = Breaker("b")
    for call in (lambda: breaker.wrap(retries=retries), lambda: breaker.execute(ok, None, retries=retries)):
        with pytest.raises(ConfigError, match=r"retries: .* whole number"):
            call()
    assert_counts(breaker, successes=0)
