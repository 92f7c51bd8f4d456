"""Runs each query of the Grafana dashboard with promtool, on scrapes of a registry that meets every kind of trouble."""

import asyncio
import json
import os
import re
import subprocess

import pytest

from libbreaker import ManualClock, Registry
from support import ROOT, fail, hang, ok, settle, spawn, until
from test_adaptive import overload

DASHBOARD = json.loads((ROOT / "examples/metrics/dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
MINUTES = 3
CONFIG = {
    "defaults": {"histogram": True, "consecutive_failures": 1000},
    "bulkheads": {"pool": {"max_concurrent": 1, "max_wait": "1h"}},
    "breakers": {
        "slow": {"timeout": "2s", "hedge_after": "1s", "retries": 1, "retry_delay": 0},
        "down": {"consecutive_failures": 1},
        "on trial": {"consecutive_failures": 1, "mode": "dry_run"},
        "rehearsed": {"inject_failure_rate": 1, "inject_delay": "1ms"},
        "full": {"max_concurrent": 1, "max_wait": "1h"},
        "pooled": {"bulkhead": "pool"},
    },
}


async def take_scrapes(store):
    clock = ManualClock()
    registry, member = Registry(CONFIG, clock=clock), Registry({"store": store.as_uri()})
    until(member.ready)
    # Its clock then stands still, so that it keeps its limit.
    own_clock = ManualClock()
    learning = registry.get("learning", preset="adaptive", clock=own_clock)
    for target in ([ok] * 20 + [fail]) * 10:
        learning.try_execute(target)
        own_clock.advance("10ms")
    overload(learning, own_clock)
    stuck = [await spawn(registry.get(name).execute_async(hang)) for name in ("full", "pooled") * 2]
    scrapes = []
    for _ in range(MINUTES + 1):
        for name in ("down", "on trial") * 2:
            registry.get(name).execute(fail, None)
        calls = [await spawn(registry.get(name).try_execute_async(hang)) for name in ("slow", "rehearsed")]
        while not all(call.done() for call in calls):
            clock.advance("1s")
            await settle()
        registry.get("slow").execute(ok)
        scrapes.append(registry.prometheus() + member.prometheus())
    for call in stuck:
        call.cancel()
    member.close()
    return [dict(line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#") for text in scrapes]


@pytest.fixture(scope="module")
def holds(tmp_path_factory):
    """Gives a function that says whether each of some queries has a result, and promtool's report."""
    folder = tmp_path_factory.mktemp("dashboard")
    scrapes = asyncio.run(take_scrapes(folder / "store"))
    series = [{"series": name, "values": " ".join(each.get(name, "_") for each in scrapes)} for name in scrapes[-1]]

    def run(queries):
        expected = {"eval_time": f"{MINUTES}m", "exp_samples": [{"labels": "{}", "value": 1}]}
        cases = [{"expr": f"count({query}) > bool 0", **expected} for query in queries]
        tests = [{"interval": "1m", "input_series": series, "promql_expr_test": cases}]
        (folder / "test.yml").write_text(json.dumps({"tests": tests}))
        command = [os.environ["PROMTOOL"], "test", "rules", folder / "test.yml"]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        return done.returncode == 0, done.stdout

    return run


def checks(target):
    """What must have a result: each selector in the query, a value above 0, and each label of the legend."""
    query = target["expr"].replace("$breaker", ".*").replace("$__rate_interval", f"{MINUTES}m")
    yield f"({query}) > 0"
    for selector in re.findall(r"breaker_\w+(?:{.*?})?", query):
        yield selector
        # A matcher such as `!=` also matches a series that lacks the label, or when its value is misspelt.
        for label, value in re.findall(r'(\w+)!="(.*?)"', selector):
            yield f'{selector.partition("{")[0]}{{{label}="{value}"}}'
    for label in re.findall("{{(.*?)}}", target["legendFormat"]):
        yield f"({query}) unless on ({label}) vector(1)"


def test_each_query_finds_our_metrics(holds):
    passed, report = holds(check for target in TARGETS for check in checks(target))
    assert passed, report


@pytest.mark.parametrize(
    ("query", "legend"),
    [
        ("breaker_state or breaker_status", ""),
        ('breaker_state{status!="closed"}', ""),
        ('rate(breaker_calls_total{outcome="failed"}[$__rate_interval])', ""),
        ("sum by (breaker) (breaker_calls_total)", "{{outcome}}"),
    ],
)
def test_a_wrong_query_is_noticed(holds, query, legend):
    passed, report = holds(checks({"expr": query, "legendFormat": legend}))
    assert not passed
    assert "got: nil" in report


def test_the_variables_serve_every_panel(holds):
    source, breaker = DASHBOARD["templating"]["list"]
    assert (source["name"], source["type"], breaker["name"]) == ("datasource", "datasource", "breaker")
    assert {user["datasource"]["uid"] for user in [breaker, *DASHBOARD["panels"]]} == {"${datasource}"}
    assert len({panel["id"] for panel in DASHBOARD["panels"]}) == len(DASHBOARD["panels"])
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", breaker["query"]).groups()
    assert holds([f'{metric}{{{label}="down"}}'])[0]
