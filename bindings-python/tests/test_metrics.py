import dataclasses
import os
import subprocess

import prometheus_client
import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from prometheus_client.parser import text_string_to_metric_families

from libbreaker import Registry
from libbreaker.opentelemetry import instrument
from libbreaker.prometheus import BreakerCollector
from support import fail, ok, run_script, until

NAME = 'say "é"\n\\ {a="b"}'


def make_calls(registry, clock):
    breaker = registry.get(NAME, consecutive_failures=1)
    breaker.execute(lambda: clock.advance("300ms"), command="read")
    breaker.execute(fail, None)
    breaker.try_execute(ok)


@pytest.mark.parametrize("through_collector", [False, True])
def test_prometheus(clock, through_collector):
    registry, collectors = (
        Registry({"defaults": {"histogram": True}}, clock=clock),
        prometheus_client.CollectorRegistry(),
    )
    collectors.register(BreakerCollector(registry))
    make_calls(registry, clock)
    text = prometheus_client.generate_latest(collectors).decode() if through_collector else registry.prometheus()
    subprocess.run([os.environ["PROMTOOL"], "check", "metrics"], input=text.encode(), check=True)

    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert {sample.labels["breaker"] for sample in samples} == {NAME}

    def value(name, **labels):
        return sum(s.value for s in samples if s.name == f"breaker_{name}" and labels.items() <= s.labels.items())

    assert (value("state", state="open"), value("calls_total", outcome="success"), value("calls_total")) == (1, 1, 2)
    assert value("call_duration_seconds_sum", command="read") == 0.3


def collect(reader):
    return {
        (metric.name, *map(str, point.attributes.values())): point.sum if hasattr(point, "sum") else point.value
        for metric in reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
        for point in metric.data.data_points
    }


def test_opentelemetry(clock):
    registry, reader = Registry(clock=clock), InMemoryMetricReader()
    stop = instrument(registry, MeterProvider([reader], shutdown_on_exit=False).get_meter("test"), durations=True)
    make_calls(registry, clock)
    expected = {
        ("breaker.state", NAME, "open"): 1,
        ("breaker.state", NAME, "closed"): 0,
        ("breaker.calls", NAME, "success"): 1,
        ("breaker.calls", NAME, "failure"): 1,
        ("breaker.fallbacks", NAME): 1,
        ("breaker.in_flight", NAME): 0,
        ("breaker.rejections", NAME, "open", "False"): 1,
        ("breaker.call.duration", NAME, "read", "ok"): 0.3,
    }
    assert expected.items() <= collect(reader).items()
    stop()
    registry.get(NAME).reset()
    make_calls(registry, clock)
    after = collect(reader)
    assert ("breaker.state", NAME, "open") not in after
    assert after["breaker.rejections", NAME, "open", "False"] == 1


def test_opentelemetry_marks_injected_trouble_and_names_the_rule(clock):
    registry, reader = Registry(clock=clock), InMemoryMetricReader()
    instrument(registry, MeterProvider([reader], shutdown_on_exit=False).get_meter("test"))
    breaker = registry.get("b", inject_failure_rate=1, inject_delay="1s", consecutive_failures=1)
    breaker.try_execute(ok)
    opened_by = ("breaker.opened_by", "b", "consecutive_failures")
    counts = {("breaker.hedges", "b"): 0, ("breaker.injected_failures", "b"): 1, ("breaker.injected_delays", "b"): 1}
    assert (counts | {opened_by: 1}).items() <= collect(reader).items()
    breaker.reset()
    assert not {opened_by, ("breaker.concurrency_limit", "b")} & collect(reader).keys()


def test_opentelemetry_adds_up_limits_and_shows_the_greatest_of_what_was_learned():
    reader, registries = (
        InMemoryMetricReader(),
        [Registry({"bulkheads": {"pool": {"max_concurrent": 9}}}) for _ in "ab"],
    )
    meter = MeterProvider([reader], shutdown_on_exit=False).get_meter("test")
    for times, registry in enumerate(registries, 1):
        learned = {"usual_failure_rate": 0.25 * times, "usual_duration": 0.5 * times, "overdue_after": 2.0 * times}
        breaker = dataclasses.replace(registry.get("b").snapshot(), concurrency_limit=4, **learned)
        snapshot = registry.snapshot()
        snapshot.breakers["b"] = breaker
        snapshot.bulkheads["pool"] = dataclasses.replace(snapshot.bulkheads["pool"], concurrency_limit=3)
        registry.snapshot = lambda snapshot=snapshot: snapshot
        instrument(registry, meter)
    assert {
        ("breaker.concurrency_limit", "b"): 8,
        ("breaker.bulkhead_concurrency_limit", "pool"): 6,
        ("breaker.usual_failure_ratio", "b"): 0.5,
        ("breaker.usual_duration", "b"): 1,
        ("breaker.overdue_after", "b"): 4,
    }.items() <= collect(reader).items()


@pytest.mark.parametrize(("before", "times"), [("stopped", 1), ("the same registry", 1), ("another registry", 2)])
def test_a_meter_can_be_instrumented_again(clock, before, times):
    registry, other, reader = Registry(clock=clock), Registry(clock=clock), InMemoryMetricReader()
    provider = MeterProvider([reader], shutdown_on_exit=False)
    stop = instrument(registry if before == "the same registry" else other, provider.get_meter("test"), durations=True)
    if before == "stopped":
        stop()
    instrument(registry, provider.get_meter("test"), durations=True)
    make_calls(registry, clock)
    make_calls(other, clock)
    expected = {
        ("breaker.state", NAME, "open"): times,
        ("breaker.calls", NAME, "success"): times,
        ("breaker.rejections", NAME, "open", "False"): times,
        ("breaker.call.duration", NAME, "read", "ok"): 0.3 * times,
    }
    assert expected.items() <= collect(reader).items()
    stop()
    registry.get(NAME).try_execute(ok)
    after = collect(reader)
    assert (after["breaker.state", NAME, "open"], after["breaker.rejections", NAME, "open", "False"]) == (1, times + 1)


def test_two_meters_keep_their_registries_apart():
    registries, readers = [Registry(), Registry()], [InMemoryMetricReader(), InMemoryMetricReader()]
    for name, registry, reader in zip("ab", registries, readers, strict=True):
        instrument(registry, MeterProvider([reader], shutdown_on_exit=False).get_meter("test"))
        registry.get(name)
    assert [{key[1] for key in collect(reader)} for reader in readers] == [{"a"}, {"b"}]


def test_the_global_meter_serves_calls_from_before_and_after_it_has_a_provider():
    script = """
        from opentelemetry.metrics import set_meter_provider
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import InMemoryMetricReader
        from libbreaker import Registry
        from libbreaker.opentelemetry import instrument

        reader, registries = InMemoryMetricReader(), {name: Registry() for name in "abc"}
        for name, registry in registries.items():
            if name == "c":
                set_meter_provider(MeterProvider([reader]))
            registry.get(name)
            instrument(registry)
        [scope] = reader.get_metrics_data().resource_metrics[0].scope_metrics
        print(*(point.attributes["breaker"] for point in scope.metrics[1].data.data_points))
    """
    assert run_script(script) == "a b c\n"


def test_a_registry_with_a_store_says_whether_it_is_up(tmp_path):
    registry, collectors = Registry({"store": (tmp_path / "store").as_uri()}), prometheus_client.CollectorRegistry()
    collectors.register(BreakerCollector(registry))
    reader = InMemoryMetricReader()
    instrument(registry, MeterProvider([reader], shutdown_on_exit=False).get_meter("test"))
    until(registry.ready)
    assert collectors.get_sample_value("breaker_store_up") == 1
    assert b"\nbreaker_store_up 1.0\n" in prometheus_client.generate_latest(collectors)
    assert collect(reader) == {("breaker.store_up",): 1}

    (tmp_path / "file").touch()
    registry.configure({"store": (tmp_path / "file" / "store").as_uri()})
    assert not registry.ready()
    until(lambda: collectors.get_sample_value("breaker_store_up") == 0)
    assert collect(reader) == {("breaker.store_up",): 0}
    assert "store_up" not in Registry().prometheus()
