"""Reports a registry's breakers as OpenTelemetry metrics."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import get_args
from weakref import WeakValueDictionary

from opentelemetry.metrics import CallbackOptions, Meter, Observation, get_meter

from ._native import VERSION
from ._registry import Registry, default_registry
from ._values import Event, Snapshot, State

__all__ = ["instrument"]

_Points = list[tuple[int, dict[str, str]]]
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


def _observer(meter: Meter, read: Callable[[Snapshot], _Points]) -> Callable[[CallbackOptions], Iterable[Observation]]:
    def observe(_: CallbackOptions) -> Iterable[Observation]:
        sums: Counter[tuple[tuple[str, str], ...]] = Counter()
        for registry in {report.registry: None for report in _reports_to(meter)}:
            for name, snapshot in registry.snapshot().breakers.items():
                for value, attributes in read(snapshot):
                    sums[("breaker", name), *attributes.items()] += value
        return [Observation(value, dict(attributes)) for attributes, value in sums.items()]

    return observe


def _states(snapshot: Snapshot) -> _Points:
    return [(int(state == snapshot.state), {"state": state}) for state in get_args(State)]


def _outcomes(snapshot: Snapshot) -> _Points:
    return [
        (snapshot.successes, {"outcome": "success"}),
        (snapshot.failures, {"outcome": "failure"}),
        (snapshot.ignored, {"outcome": "ignored"}),
    ]


def _field(name: str) -> Callable[[Snapshot], _Points]:
    return lambda snapshot: [(getattr(snapshot, name), {})]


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
        (counter, "retries", _field("retries"), "Attempts after the first"),
        (counter, "fallbacks", _field("fallbacks"), "Calls answered by a fallback"),
    ):
        create(f"breaker.{name}", [_observer(meter, read)], description=description)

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
