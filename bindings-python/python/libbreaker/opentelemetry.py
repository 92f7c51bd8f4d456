"""Reports a registry's breakers as OpenTelemetry metrics."""

from collections.abc import Callable, Iterable
from typing import get_args

from opentelemetry.metrics import CallbackOptions, Meter, Observation, get_meter

from ._native import VERSION
from ._registry import Registry, default_registry
from ._values import Event, Snapshot, State

__all__ = ["instrument"]

_Points = list[tuple[int, dict[str, str]]]
# The SDK's default buckets suit milliseconds. These are the ones that its conventions give for seconds.
_BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10]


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

    `durations` adds a histogram by command, which costs every call an event. Use one meter for each registry.
    """
    meter = meter or get_meter("libbreaker", VERSION)
    # The API cannot take a callback back, so stopping leaves it nothing to observe.
    watched = [registry]

    def observer(read: Callable[[Snapshot], _Points]) -> Callable[[CallbackOptions], Iterable[Observation]]:
        return lambda _: [
            Observation(value, {"breaker": name, **attributes})
            for source in watched
            for name, snapshot in source.snapshot().breakers.items()
            for value, attributes in read(snapshot)
        ]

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
        create(f"breaker.{name}", [observer(read)], description=description)

    rejections = meter.create_counter("breaker.rejections", description="Calls that were refused")
    stops = [registry.on("rejected", lambda event: rejections.add(1, _attributes(event, "reason", "dry_run")))]
    if durations:
        whole = meter.create_histogram(
            "breaker.call.duration",
            "s",
            "Whole calls, with their waits and retries",
            explicit_bucket_boundaries_advisory=_BUCKETS,
        )
        stops.append(
            registry.on(
                "completed", lambda event: whole.record(event.duration or 0, _attributes(event, "command", "status"))
            )
        )

    def stop() -> None:
        watched.clear()
        for unsubscribe in stops:
            unsubscribe()

    return stop


def _attributes(event: Event, *names: str) -> dict[str, str | bool]:
    return {name: value for name in ("breaker", *names) if (value := getattr(event, name)) is not None}
