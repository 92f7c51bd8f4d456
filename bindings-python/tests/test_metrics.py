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
from support import fail, ok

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


def test_opentelemetry(clock):
    def collect():
        data = reader.get_metrics_data()
        return {
            (metric.name, *map(str, point.attributes.values())): point.sum if metric.unit == "s" else point.value
            for metric in data.resource_metrics[0].scope_metrics[0].metrics
            for point in metric.data.data_points
        }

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
    assert expected.items() <= collect().items()
    stop()
    registry.get(NAME).reset()
    make_calls(registry, clock)
    after = collect()
    assert ("breaker.state", NAME, "open") not in after
    assert after["breaker.rejections", NAME, "open", "False"] == 1
