"""The store: its kinds, its keys, and every way that it can fail."""

import signal
import subprocess
import time

import pytest
from processes import REDIS_SERVER, Redis, free_port, wait_until

from libbreaker import ConfigError, Registry

KEYS = [f"libbreaker:{{v1}}:{key}" for key in ("record:api", "reports:api", "changes")]


def refuse_password(redis):
    redis.cli("acl", "setuser", "app", "resetpass", ">another")
    redis.cli("client", "kill", "user", "app")


def restart(redis):
    redis.close()
    redis.restart()


def spoil(*command):
    def fault(redis):
        for key in KEYS:
            redis.cli("del", key)
            redis.cli(command[0], key, *command[1:])

    return fault


# How to break the store, and how to mend it if it does not mend itself.
FAULTS = {
    "killed": (Redis.close, Redis.restart),
    "frozen": (lambda r: r.process.send_signal(signal.SIGSTOP), lambda r: r.process.send_signal(signal.SIGCONT)),
    "password refused": (refuse_password, lambda redis: redis.cli("acl", "setuser", "app", ">secret")),
    "flushed": (lambda redis: redis.cli("flushall"), None),
    "restarted": (restart, None),
    "text under our keys": (spoil("set", "{oops"), None),
    "numbers under our keys": (spoil("set", "9007199254740000 9007199254740001 0 0 0 0"), None),
    "hashes under our keys": (spoil("hset", "field", "value"), None),
}


def with_user(fleet):
    redis = fleet.keep(Redis(fleet.folder, "--user", "app", "on", ">secret", "~libbreaker:*", "+@all"))
    return redis, redis.url.replace("//", "//app:secret@")


def act_together(fleet, members):
    wait_until(lambda: {member.ask("ready") for member in members} == {"true"})
    for command, state in [("reset", "closed"), ("trip", "open"), ("reset", "closed")]:
        members[0].ask(command)
        fleet.reach(state, members)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_store_costs_callers_nothing(fleet, fault):
    redis, store = with_user(fleet)
    [opened] = fleet.add("python", name="other", store=store, open_for="1h")
    [caller] = fleet.add("python", store=store, consecutive_failures=2, open_for="300ms")
    [idle] = fleet.add("python", store=store)
    opened.ask("trip")
    fleet.sync([opened])
    break_it, mend = FAULTS[fault]
    break_it(redis)

    assert [fleet.call(caller), *(fleet.fail(caller) for _ in range(2))] == ["ok", "failed", "failed"]
    wait_until(lambda: caller.times("opened"))
    wait_until(lambda: fleet.call(caller) == "ok")
    assert fleet.states([caller, opened]) == ["closed", "open"]
    if mend:
        wait_until(lambda: caller.times("store_error"))
        mend(redis)
        assert len(caller.times("store_error")) == 1

    wait_until(lambda: opened.ask("ready") == "true" and redis.cli("get", "libbreaker:{v1}:record:other"))
    assert opened.ask("state") == "open"
    idle.ask("ready")
    act_together(fleet, [caller, idle])


def test_a_probe_gives_up_on_a_frozen_store_and_later_goes_without_it(fleet):
    [member] = fleet.add("python", open_for="100ms")
    member.ask("trip")
    wait_until(lambda: fleet.redis.cli("get", KEYS[0]))
    fleet.reach("half_open", [member])
    fleet.redis.process.send_signal(signal.SIGSTOP)
    assert fleet.call(member) == "rejected"
    wait_until(lambda: fleet.call(member) == "ok")


@pytest.mark.parametrize("host", ["python", "node", "java"])
def test_a_store_that_is_absent_at_the_start_is_joined_later(fleet, host):
    fleet.redis.close()
    members = fleet.add(host, "python", ready="false")
    assert fleet.call(members[0]) == "ok"
    wait_until(lambda: members[0].times("store_error"))
    fleet.redis.restart()
    act_together(fleet, members)


def test_buffers_stay_bounded_while_the_store_is_down(fleet):
    registry = Registry({"store": fleet.redis.url, "defaults": {"failure_rate": "90%", "window": "1h"}})
    breaker = registry.get("api")
    fleet.redis.close()
    for count in range(50_000):
        permit = breaker.start()
        permit.failure() if count % 2 else permit.success()
    fleet.redis.restart()
    wait_until(registry.ready)
    [report] = fleet.redis.cli("hvals", KEYS[1]).splitlines()
    slices = report.split()[5:]
    assert (len(slices), sum(map(int, slices[1::4])), sum(map(int, slices[2::4]))) == (16 * 4, 50_000, 25_000)
    registry.close()


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "http://u:hunter2@h",
        "redis://u:hunter2@h:port",
        "redis://",
        "redis://:hunter2@h?Prefix=x",
        "redis+cluster://:hunter2@a:1,b:x",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(ConfigError, match="store") as refusal:
        Registry({"store": url})
    assert "hunter2" not in str(refusal.value)


def test_a_refused_password_is_in_no_event_or_snapshot(fleet):
    _, store = with_user(fleet)
    registry, events = Registry({"store": store.replace("secret", "hunter2")}), []
    registry.on("store_error", events.append)
    registry.get("api")
    assert not registry.ready()
    wait_until(lambda: events)
    assert "hunter2" not in f"{events} {events[0].error} {registry.snapshot()} {registry.prometheus()}"
    registry.close()


def test_tls_with_an_acl_user(fleet):
    key, certificate, port = fleet.folder / "key.pem", fleet.folder / "certificate.pem", free_port()
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    request += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    openssl = [REDIS_SERVER.with_name("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(openssl, check=True, capture_output=True)
    tls = ["--tls-port", port, "--tls-key-file", key, "--tls-cert-file", certificate, "--tls-auth-clients", "no"]
    # The commands that docs/fleet.md lists.
    allowed = "eval evalsha time get set del hset hdel hgetall hrandfield pttl pexpire xadd xread xrevrange"
    user = ["--user", "app", "on", ">p@ss", "~libbreaker:*", *(f"+{command}" for command in allowed.split())]
    fleet.keep(Redis(fleet.folder, *tls, *user))
    store = f"rediss://app:p%40ss@127.0.0.1:{port}"
    trusting = {"SSL_CERT_FILE": str(certificate)}
    members = fleet.add("python", "node", store=store, failure_count=2, environment=trusting)
    assert [fleet.fail(member) for member in members] == ["failed"] * 2
    fleet.reach("open", members)
    act_together(fleet, members)
    fleet.add("python", store=store, ready="false")


def test_a_cluster_of_three_and_names_that_look_like_keys(fleet):
    nodes = [fleet.keep(Redis(fleet.folder, "--cluster-enabled", "yes", "--cluster-port", free_port())) for _ in "abc"]
    hosts = [f"127.0.0.1:{node.port}" for node in nodes]
    nodes[0].cli("--cluster", "create", *hosts, "--cluster-yes")
    wait_until(lambda: all("cluster_state:ok" in node.cli("cluster", "info") for node in nodes))
    store = f"redis+cluster://{','.join(hosts)}"
    act_together(fleet, fleet.add("python", "node", store=store))

    names = ["a", "{a}", "{a", "a}", "{}", "a:b", "a b", "a_b", "record:a", "A", "é\n"]
    ours, theirs = registries = [Registry({"store": store, "defaults": {"open_for": "1h"}}) for _ in "ab"]
    for count, name in enumerate(names, 1):
        ours.get(name).trip()
        assert ours.ready()
        breakers = [theirs.get(other) for other in names]
        assert theirs.ready()
        assert [breaker.state for breaker in breakers] == ["open"] * count + ["closed"] * (len(names) - count)
    for registry in registries:
        registry.close()


def test_keys_carry_their_prefix_and_expire(fleet):
    [staging], [production] = fleet.add("python", store=f"{fleet.redis.url}?prefix=staging"), fleet.add("python")
    fleet.call(production)
    staging.ask("trip")
    fleet.sync([staging, production])
    assert production.ask("state") == "closed"
    keys = sorted(fleet.redis.cli("keys", "*").split())
    assert keys == [KEYS[1], "staging:{v1}:changes", "staging:{v1}:record:api"]
    assert all(int(fleet.redis.cli("pttl", key)) > 0 for key in keys)


def test_reports_of_processes_that_have_left_do_not_pile_up(fleet):
    fleet.redis.cli("hset", KEYS[1], 1, "1 2 0 0 0", 2, "garbage")
    [member] = fleet.add("python")
    fleet.call(member)
    fleet.sync([member])
    assert fleet.redis.cli("hlen", KEYS[1]) == "1"


def test_a_registry_joins_and_leaves_as_it_is_configured(fleet):
    [operator], registry = fleet.add("python", open_for="1h"), Registry()
    breaker = registry.get("api")
    operator.ask("trip")
    registry.configure({"store": fleet.redis.url})
    wait_until(lambda: breaker.state == "open")
    registry.close()
    breaker.reset()
    time.sleep(0.2)
    fleet.sync([operator])
    assert (breaker.state, operator.ask("state")) == ("closed", "open")
