"""The options' types, and the checks on those that are Python objects. The core checks all the others."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from types import UnionType
from typing import Any, TypeAlias, Union, get_args, get_origin

from ._custom import StateWithLock
from ._errors import ConfigError
from ._events import check_monitor
from ._generated import PlainOptions, Unset
from ._native import ManualClock
from ._protocols import CircuitState, FailureStorage

ErrorTest: TypeAlias = type[BaseException] | UnionType | Callable[[Any], object]
Errors: TypeAlias = ErrorTest | Collection[ErrorTest] | Unset


class Options(PlainOptions, total=False):
    """A breaker's keyword arguments.

    A duration is seconds, a `timedelta` or text like "250ms". A share is 0.5 or "50%".
    "off" or False switches an option off, "default" takes back what was given, and None is the same as leaving it out.
    """

    fallback: Any
    ignore: Errors
    fail_if: Callable[[Any], object] | Unset
    retry_if: Errors
    monitor: object
    clock: ManualClock | None
    state: CircuitState | None
    storage: FailureStorage | None


def is_error_type(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, BaseException)


def check_predicate(key: str, value: Any) -> Any:
    if not callable(value) or is_error_type(value) or inspect.iscoroutinefunction(value):
        raise ConfigError(f"{key}: {value!r} must be a function, and not an async one")
    return value


def alternatives(test: object) -> tuple[Any, ...]:
    origin: object = get_origin(test)
    return get_args(test) if origin in (Union, UnionType) else (test,)


def check_errors(key: str, value: Any) -> Any:
    """Makes one predicate of error types and predicates."""
    given: Collection[object] = value if isinstance(value, list | tuple | set | frozenset) else [value]
    tests = [test for each in given for test in alternatives(each)]
    types = tuple(filter(is_error_type, tests))
    others = [test for test in tests if not is_error_type(test)]
    if any(isinstance(test, type) or get_origin(test) or not callable(test) for test in others):
        raise ConfigError(f"{key}: {value!r} must be an error type, a function, or a list of those")
    return functools.partial(matches, types, [check_predicate(key, test) for test in others])


def matches(types: tuple[type, ...], predicates: list[Callable[[Any], object]], error: BaseException) -> bool:
    """A group matches as itself, or if all its members do."""
    if isinstance(error, types):
        return True
    is_group = isinstance(error, BaseExceptionGroup)
    # The members first, since a predicate that reads an attribute of its errors may raise on their group.
    if is_group and all(map(functools.partial(matches, types, predicates), error.exceptions)):  # type: ignore[attr-defined]
        return True
    for predicate in predicates:  # noqa: SIM110 - `any` would cost a tenth of a failing call
        if predicate(error):
            return True
    return False


def check_clock(key: str, value: Any) -> ManualClock | None:
    if not isinstance(value, ManualClock | None):
        raise ConfigError(f"{key}: {value!r} must be a ManualClock")
    return value


def check_methods(key: str, value: Any, protocol: type) -> Any:
    methods = [name for name in vars(protocol) if not name.startswith("_")]
    if missing := [name for name in methods if not callable(getattr(value, name, None))]:
        raise ConfigError(f"{key}: {value!r} needs the methods {', '.join(missing)}")
    if isinstance(value, type) or any(inspect.iscoroutinefunction(getattr(value, name)) for name in methods):
        raise ConfigError(f"{key}: {value!r} must be an instance, with no async methods")
    return value


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "fallback": lambda key, value: value,
    "ignore": check_errors,
    "fail_if": check_predicate,
    "retry_if": check_errors,
    "monitor": check_monitor,
    "clock": check_clock,
    "state": lambda key, value: StateWithLock(check_methods(key, value, CircuitState)),
    "storage": lambda key, value: check_methods(key, value, FailureStorage),
}


def loosely(word: str) -> str:
    return word.lower().replace("_", "").replace("-", "")


def is_off(value: object) -> bool:
    return value is False or (isinstance(value, str) and loosely(value) in ("off", "default"))


HOST_KEYS = {loosely(key): key for key in CHECKS}


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options for the core, and the objects, checked and ready for use. An object switched off is None."""
    plain: dict[str, Any] = {}
    objects: dict[str, Any] = {}
    for given, value in options.items():
        if (key := HOST_KEYS.get(loosely(given))) is None:
            plain[given] = value
        elif key in objects:
            raise ConfigError(f"{key} is given twice; keep one")
        elif key != "fallback" and is_off(value):
            objects[key] = None
        elif key == "fallback" or value is not None:
            objects[key] = CHECKS[key](key, value)
    return plain, objects
