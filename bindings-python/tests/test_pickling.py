"""A decorated function never reaches another process without its breaker."""

import functools
import inspect
import pickle

import cloudpickle
import pytest

from libbreaker import Breaker, CircuitOpenError
from support import hang, ok, run_script

breaker = Breaker("pickled", mode="force_open")
REFUSAL = 'cannot pickle a function that breaker "pickled" protects by value.*top level of a module'


@breaker
def by_name(): ...


class Client:
    @breaker
    def get(self): ...


def local_client():
    class Local:
        @breaker
        def get(self): ...

    return Local()


def closure(value):
    return lambda: value


async def async_generator():
    yield


@pytest.mark.parametrize("function", [by_name, Client().get, functools.partial(by_name), lambda: by_name()])
def test_what_can_be_imported_arrives_protected(function):
    with pytest.raises(CircuitOpenError):
        pickle.loads(cloudpickle.dumps(function))()


@pytest.mark.parametrize(
    "function",
    [
        *map(breaker, [ok, closure(1), "text".split, hang, lambda: (yield), async_generator]),
        closure(breaker(ok)),
        local_client().get,
    ],
)
def test_what_would_go_by_value_is_refused(function):
    with pytest.raises(TypeError, match=REFUSAL):
        cloudpickle.dumps(function)


def test_a_scripts_function_is_refused_and_the_advice_works():
    script = """
        import pickle, cloudpickle
        from libbreaker import Breaker, circuit_for

        @Breaker("b")
        def decorated(): ...

        def advised():
            return circuit_for("b", consecutive_failures=1).try_execute(lambda: 1 / 0).status

        for function in decorated, lambda: decorated():
            try:
                cloudpickle.dumps(function)
            except TypeError as error:
                print("circuit_for" in str(error))
        print(*(pickle.loads(cloudpickle.dumps(advised))() for _ in range(2)))
    """
    assert run_script(script).split() == ["True", "True", "failed", "rejected"]


def test_a_decorated_closure_still_shows_its_variables():
    assert inspect.getclosurevars(breaker(closure(1))).nonlocals == {"value": 1}
