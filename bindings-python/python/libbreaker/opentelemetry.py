"""Reports breakers to OpenTelemetry, as metrics and as events on spans."""

import functools
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import get_args
from weakref import WeakValueDictionary

from opentelemetry.metrics import CallbackOptions, Meter, Observation, get_meter

from ._native import VERSION
from ._registry import Registry, default_registry
from ._spans import trace_events
from ._values import Event, RegistrySnapshot, Snapshot, State

__all__ = ["instrument", "trace_events"]

_Points = list[tuple[float, dict[str, str]]]
# The SDK's default buckets suit milliseconds. These are the ones that its conventions give for seconds.
_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10]


@dataclass(eq=False)
class _Report:
    """One call of `instrument`, which its registry's listeners keep alive."""

    registry: Registry
    meter: Meter
    durations: bool


# A meter keeps only the first callback for each instrument and cannot give it back, so that one serves every report.
_reports: WeakValueDictionary[object, _Report] = WeakValueDictionary()


def _real(meter: Meter) -> Meter:
    """Until there is a global provider, each `get_meter` gives a new stand-in for what will be one meter."""
    return getattr(meter, "_real_meter", None) or meter


def _reports_to(meter: Meter) -> list[_Report]:
    real = _real(meter)
    return [report for weak in _reports.valuerefs() if (report := weak()) and _real(report.meter) is real]


def _observer(
    meter: Meter, read: Callable[[RegistrySnapshot], _Points], merge: Callable[[float, float], float] = operator.add
) -> Callable[[CallbackOptions], Iterable[Observation]]:
    def observe(_: CallbackOptions) -> Iterable[Observation]:
        merged: dict[tuple[tuple[str, str], ...], float] = {}
        for registry in {report.registry: None for report in _reports_to(meter)}:
            for value, attributes in read(registry.snapshot()):
                series = tuple(attributes.items())
                merged[series] = merge(merged.get(series, 0), value)
        return [Observation(value, dict(series)) for series, value in merged.items()]

    return observe


def _of_breakers(read: Callable[[Snapshot], _Points]) -> Callable[[RegistrySnapshot], _Points]:
    return lambda registry: [
        (value, {"breaker": name, **attributes})
        for name, snapshot in registry.breakers.items()
        for value, attributes in read(snapshot)
    ]


def _bulkhead_limits(registry: RegistrySnapshot) -> _Points:
    limits = ((name, bulkhead.concurrency_limit) for name, bulkhead in registry.bulkheads.items())
    return [(limit, {"bulkhead": name}) for name, limit in limits if limit is not None]


def _store_up(meter: Meter, _: CallbackOptions) -> list[Observation]:
    """It is 0 if any of the stores fails, and absent if no registry has one."""
    stores = [up for report in _reports_to(meter) if (up := report.registry._hub.store_is_up()) is not None]
    return [Observation(int(all(stores)))] if stores else []


def _states(snapshot: Snapshot) -> _Points:
    return [(int(state == snapshot.state), {"state": state}) for state in get_args(State)]


def _outcomes(snapshot: Snapshot) -> _Points:
    return [
        (snapshot.successes, {"outcome": "success"}),
        (snapshot.failures, {"outcome": "failure"}),
        (snapshot.ignored, {"outcome": "ignored"}),
    ]


def _rule(snapshot: Snapshot) -> _Points:
    return [(1, {"rule": snapshot.rule})] if snapshot.rule else []


def _field(name: str) -> Callable[[Snapshot], _Points]:
    return lambda snapshot: [] if (value := getattr(snapshot, name)) is None else [(value, {})]


def instrument(
    registry: Registry = default_registry, meter: Meter | None = None, *, durations: bool = False
) -> Callable[[], None]:
    """Starts reporting to `meter`, by default the global provider's, and returns the function that stops it.

    `durations` adds a histogram by command, which costs every call an event.
    Registries may share a meter, which then adds up their breakers of one name.
    """
    meter = meter or get_meter("libbreaker", VERSION)
    report, key = _Report(registry, meter, durations), object()

    gauge, counter = meter.create_observable_gauge, meter.create_observable_counter
    for create, name, read, description in (
        (gauge, "state", _states, "1 for the state that the circuit is in, 0 for the others"),
        (gauge, "in_flight", _field("in_flight"), "Attempts that are running"),
        (gauge, "queued", _field("queued"), "Calls that wait for a slot or for the rate limit"),
        (counter, "calls", _outcomes, "Attempts that have ended"),
        (counter, "timeouts", _field("timeouts"), "Attempts that timed out, which are failures too"),
        (counter, "retries", _field("retries"), "Attempts after a failure of their call"),
        (counter, "fallbacks", _field("fallbacks"), "Calls answered by a fallback"),
        (counter, "hedges", _field("hedges"), "Attempts that started beside a running one"),
        (counter, "injected_failures", _field("injected_failures"), "Attempts given an injected failure"),
        (counter, "injected_delays", _field("injected_delays"), "Attempts given an injected delay"),
        (gauge, "opened_by", _rule, "1 for the rule that opened the circuit, while it is not closed"),
        (gauge, "concurrency_limit", _field("concurrency_limit"), "The limit that adaptive_limit has found"),
    ):
        create(f"breaker.{name}", [_observer(meter, _of_breakers(read))], description=description)
    # A sum of these would mean nothing.
    for name, field, unit, description in (
        ("usual_failure_ratio", "usual_failure_rate", "", "The share of calls that fail on a good day"),
        ("usual_duration", "usual_duration", "s", "How long a success takes on a good day"),
        ("overdue_after", "overdue_after", "s", "The age at which an unanswered call is taken to hang"),
    ):
        gauge(f"breaker.{name}", [_observer(meter, _of_breakers(_field(field)), max)], unit, description)
    limits = [_observer(meter, _bulkhead_limits)]
    gauge("breaker.bulkhead_concurrency_limit", limits, description="The limit that a shared bulkhead has found")
    gauge("breaker.store_up", [functools.partial(_store_up, meter)], description="1 while the fleet's store answers")

    def peers() -> list[_Report]:
        """The reports of this registry to this meter. Only the first records an event."""
        return [each for each in _reports_to(report.meter) if each.registry is registry]

    def rejected(event: Event) -> None:
        if peers()[:1] == [report]:
            rejections.add(1, _attributes(event, "reason", "dry_run"))

    def completed(event: Event) -> None:
        if next((each for each in peers() if each.durations), None) is report:
            whole.record(event.duration or 0, _attributes(event, "command", "status"))

    rejections = meter.create_counter("breaker.rejections", description="Calls that were refused")
    stops = [registry.on("rejected", rejected)]
    if durations:
        whole = meter.create_histogram(
            "breaker.call.duration",
            "s",
            "Whole calls, with their waits and retries",
            explicit_bucket_boundaries_advisory=_BUCKETS,
        )
        stops.append(registry.on("completed", completed))
    _reports[key] = report

    def stop() -> None:
        _reports.pop(key, None)
        for unsubscribe in stops:
            unsubscribe()

    return stop


def _attributes(event: Event, *names: str) -> dict[str, str | bool]:
    return {name: value for name in ("breaker", *names) if (value := getattr(event, name)) is not None}
