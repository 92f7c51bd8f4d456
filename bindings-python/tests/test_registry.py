import gc
import json
import weakref

import pytest

import libbreaker
from libbreaker import ConfigError, Registry
from support import Down, fail, kinds, ok, record, run_script

TOML = '[defaults]\nopen_for = "7s"\n\n[breakers.payments]\nretries = 2\ncommands.refund.timeout = "3s"\n'
YAML = "defaults:\n  open_for: PT7S\nbreakers:\n  payments:\n    retries: 2\n    commands: {refund: {timeout: 3s}}\n"
CONFIG = {
    "defaults": {"open_for": "7s"},
    "breakers": {"payments": {"retries": 2, "commands": {"refund": {"timeout": "3s"}}}},
}


def options(breaker, *keys):
    return tuple(breaker.snapshot().options[key] for key in keys)


def test_a_name_has_one_breaker():
    assert libbreaker.circuit_for("one", retries=1) is libbreaker.default_registry.get("one", retries=2)
    assert options(libbreaker.circuit_for("one"), "retries") == (1,)


def test_later_layers_win(tmp_path, monkeypatch):
    path = tmp_path / "breakers.toml"
    path.write_text(TOML + "probes = 2\nclose_after = 2\n")
    monkeypatch.setenv("BREAKER__DEFAULTS__MODE", "dry_run")
    monkeypatch.setenv("BREAKER__PAYMENTS__PROBES", "3")
    registry = Registry.load(path)
    payments = registry.get("payments", open_for=8, retries=1)
    payments.configure(close_after=4)
    registry.reload()
    assert options(payments, "open_for", "retries", "probes", "close_after", "mode") == (8, 2, 3, 4, "dry_run")
    assert options(registry.get("other"), "open_for", "mode") == (7, "dry_run")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("clean.toml", TOML),
        ("windows.TOML", "\ufeff" + TOML.replace("\n", "\r\n").replace("open_for", "OpenFor")),
        ("clean.yaml", YAML),
        ("windows.YML", "\ufeff" + YAML.replace("\n", "\r\n").replace("open_for", "OpenFor")),
        ("clean.json", json.dumps(CONFIG)),
        ("windows.json", "\ufeff" + json.dumps(CONFIG, indent=2).replace("\n", "\r\n").replace("defaults", "DEFAULTS")),
    ],
)
def test_a_file_loads_like_the_same_object(tmp_path, clock, name, text):
    (path := tmp_path / name).write_bytes(text.encode())
    payments = Registry.load(str(path), clock=clock).get("payments")
    assert payments.snapshot() == Registry(CONFIG).get("payments").snapshot()
    assert payments.execute(libbreaker.remaining, command="refund") == 3
    assert payments.execute(libbreaker.remaining, command="refund", timeout=1) == 1
    assert payments.execute(libbreaker.remaining, command="charge") is None


def test_reload_keeps_the_state_and_a_bad_file_changes_nothing(tmp_path):
    (path := tmp_path / "breakers.toml").write_text(TOML)
    registry = Registry.load(path)
    payments = registry.get("payments")
    payments.trip("1h")
    path.write_text(TOML.replace("7s", "9s").replace("2", '"many"'))
    with pytest.raises(ConfigError, match=r"(?s)breakers\.toml.*payments.*retries"):
        registry.reload()
    assert options(payments, "open_for") == (7,)
    path.write_text(TOML.replace("7s", "9s"))
    registry.reload()
    assert (payments.state, *options(payments, "open_for")) == ("open", 9)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("big.toml", "#" * (9 << 20)),
        ("deep.json", "[" * 100_000),
        ("deep.toml", "a=" + "[" * 100_000),
        ("deep.yaml", "[" * 100_000),
        ("no.toml", None),
    ],
    ids=lambda value: str(value)[:9],
)
def test_an_unusable_file_is_named(tmp_path, name, text):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(ConfigError, match=name):
        Registry.load(tmp_path / name)


def test_false_is_off():
    registry = Registry({"store": False, "defaults": {"timeout": "1s", "failing_for": False}})
    breaker = registry.get("a", ignore=Down)
    assert options(breaker, "failing_for") == (None,)
    assert breaker.execute(libbreaker.remaining, timeout=False) is None
    breaker.configure(ignore=False)
    assert breaker.try_execute(fail).status == "failed"


def test_a_bad_config_object():
    endless = {}
    endless["breakers"] = endless
    for config in endless, [], "breakers.toml", {"breakers": {7: {}}}, {"default": {}}:
        with pytest.raises(ConfigError):
            Registry(config)
    with pytest.raises(ConfigError, match=r"30s.*30ms"):
        Registry({"defaults": {"open_for": 30}})


def test_breakers_share_a_bulkhead():
    registry = Registry({"bulkheads": {"pool": {"max_concurrent": 1}}, "defaults": {"bulkhead": "pool"}})
    events = record(registry, ["rejected"])
    with registry.get("reads").start():
        error = registry.get("writes").try_execute(ok).error
        assert registry.snapshot().bulkheads["pool"].in_flight == 1
    assert (error.reason, error.breaker_info.bulkhead, events[0].bulkhead) == ("bulkhead", "pool", "pool")
    assert registry.get("writes").execute(ok) == "ok"


def test_a_registry_hears_its_breakers_old_and_new():
    registry, events = Registry(), []
    old = registry.get("old")
    stop = registry.on("success", events.append)
    old.execute(ok)
    registry.get("new").execute(ok)
    stop()
    old.execute(ok)
    assert [event.breaker for event in events] == ["old", "new"]


def test_configure_reports_a_change_of_state():
    registry = Registry()
    registry.get("b")
    events = record(registry)
    registry.configure({"defaults": {"mode": "force_open"}})
    assert (kinds(events), registry.get("b").state) == (["opened"], "open")


def test_idle_breakers_are_evicted_but_one_in_use_stays_the_only_one():
    registry = Registry({"max_breakers": 4})
    wrapped, idle = registry.get("held")(fail), weakref.ref(registry.get("idle"))
    registry.get("open").trip("1h")
    for n in range(20):
        registry.get(str(n))
    gc.collect()
    assert idle() is None
    assert len(registry.snapshot().breakers) == 4 and "open" in registry.snapshot().breakers
    registry.configure({"max_breakers": 4, "defaults": {"consecutive_failures": 1}})
    with pytest.raises(Down):
        wrapped()
    assert registry.get("held").state == "open"


def test_clear_forgets_every_breaker():
    registry = Registry()
    registry.get("b").trip()
    registry.clear()
    assert registry.snapshot().breakers == {}
    assert registry.get("b").state == "closed"


def test_a_million_names_leave_memory_flat():
    script = """
        import resource
        from libbreaker import Registry

        registry, peaks = Registry({"max_breakers": 100}), []
        for names in range(100_000), range(100_000, 1_000_000):
            for n in names:
                registry.get(str(n))
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        print(peaks[1] / peaks[0])
    """
    assert float(run_script(script)) < 1.05
