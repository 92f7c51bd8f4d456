"""The ways to reach a Redis: TLS, users, a cluster, sentinels and a socket, over good links and bad."""

import re
import signal
import tempfile
from pathlib import Path

import pytest
from processes import REDIS_SERVER, Redis, free_port, wait_until
from stores import Certificate, Proxy, TlsServer

from libbreaker import ConfigError, Registry

# The ACL that the first release documented. It must stay enough for one server's first database.
COMMANDS = "eval evalsha time get set del hset hdel hgetall hrandfield pttl pexpire xadd xread xrevrange"
LOGIN = "app:p%40ss@"


def user(*more):
    """The server's options for a user who may run only those commands, and these."""
    return ["--user", "app", "on", ">p@ss", "~libbreaker:*", *(f"+{name}" for name in [*COMMANDS.split(), *more])]


def documented_user():
    """The server's options for the user that the manual gives, with our password."""
    manual = (Path(__file__).parents[2] / "docs/fleet.md").read_text()
    return ["--user", *re.search("^ACL SETUSER (app .*)", manual, re.MULTILINE)[1].split(), ">p@ss"]


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "http://u:hunter2@h",
        "redis://u:hunter2@h:port",
        "redis://",
        "redis://:hunter2@h?Prefix=x",
        "redis://:a?hunter2@h",
        "redis://:hunter2@h?verify=none",
        "redis+cluster://:hunter2@a:1,b:x",
        "redis+sentinel://u:hunter2@a:1",
        "redis+sentinel://u:hunter2@a:1,b:x/master",
        "redis+sentinel://u:hunter2@a:1,/master",
        "redis+sentinel://u:hunter2@/master",
        "redis+sentinel://u:hunter2@a:1/master/first",
        "redis+sentinel://a:1/master?sentinel_pasword=hunter2",
        "redis+sentinel://a:1/master?sentinel_password=hunter2&sentinel_password=hunter2",
        "redis+sentinel://a:1/master?sentinel_password=hunter2%ff",
        "redis+unix://u:hunter2@",
        "redis+unix://u:hunter2@relative/redis.sock",
        "redis+unix://u:hunter2@/nowhere/redis.sock?db=first",
        "rediss+unix://u:hunter2@/nowhere/redis.sock",
        "rediss://u:hunter2@h?verify=no",
        "rediss://u:hunter2@h?ca=/nowhere/ca.pem",
        "rediss://u:hunter2@h?ca=/dev/null",
        "rediss://u:hunter2@h?ca=/dev/null&verify=none",
        "file://",
        "file:///",
        "file://relative/folder",
        "file://u:hunter2@h/folder",
        "file:///nowhere/folder?password=hunter2",
    ],
)
def test_a_malformed_url_is_refused_without_its_password(url):
    with pytest.raises(ConfigError, match="store") as refusal:
        Registry({"store": url})
    assert "hunter2" not in str(refusal.value)


def test_tls_with_a_ca_file_and_the_first_releases_acl(fleet):
    redis = fleet.keep(TlsServer(fleet.folder, *user()))
    fleet.use_every_feature(f"rediss://{LOGIN}127.0.0.1:{redis.tls_port}?ca={redis.certificate.ca}")


def test_a_certificate_is_trusted_only_as_the_url_or_the_system_says(fleet):
    redis, wrong = fleet.keep(TlsServer(fleet.folder, *user())), Certificate(fleet.folder, "wrong")
    store, trusting = f"rediss://{LOGIN}127.0.0.1:{redis.tls_port}", {"SSL_CERT_FILE": str(redis.certificate.ca)}
    members = fleet.add("python", "node", store=store, failure_count=2, environment=trusting)
    members += fleet.add("python", store=f"{store}?verify=none")
    assert [fleet.fail(member) for member in members[:2]] == ["failed"] * 2
    fleet.reach("open", members)
    fleet.act_together(members)

    fleet.add("python", store=store, ready="false")
    fleet.add("python", store=f"{store}?ca={wrong.ca}", environment=trusting, ready="false")
    registry = fleet.join(store=f"{store}?ca={wrong.ca}")
    registry.get("api")
    wait_until(lambda: registry.errors)
    assert "certificate" in registry.errors[0]


def test_a_c_program_survives_tls_connections_that_are_cut(fleet):
    redis = fleet.keep(TlsServer(fleet.folder))
    proxy = fleet.keep(Proxy(redis.tls_port))
    [member] = fleet.add("c", store=f"rediss://127.0.0.1:{proxy.port}?ca={redis.certificate.ca}", open_for="1h")
    [observer] = fleet.add("python", store=redis.url)

    def is_back():
        answer = member.ask("ready")
        assert answer != "gone", f"it ended with status {member.process.wait()}"
        return answer == "true"

    for how in ["reset", "close"] * 3:
        for command, state in [("trip", "open"), ("reset", "closed")]:
            assert proxy.cut(how) > 0
            member.ask(command)
            wait_until(is_back)
            fleet.reach(state, [observer])
    assert member.leave() == 0


def test_five_thousand_busy_breakers_on_a_distant_store_send_one_probe_at_a_time(fleet):
    proxy = fleet.keep(Proxy(fleet.redis.port, delay_ms=60))
    assert fleet.run("node", "crowded.mjs", store=f"redis://127.0.0.1:{proxy.port}", open_for="1s") == "1"


def test_a_database_with_the_documented_acl(fleet):
    redis = fleet.keep(Redis(fleet.folder, *documented_user()))
    fleet.use_every_feature(f"redis://{LOGIN}127.0.0.1:{redis.port}/3")
    assert (redis.cli("dbsize"), redis.cli("-n", 3, "exists", "libbreaker:{v1}:record:api")) == ("0", "1")


def test_a_unix_socket(fleet):
    # A socket's path must be short.
    socket = f"{fleet.stack.enter_context(tempfile.TemporaryDirectory())}/a redis.sock"
    redis = fleet.keep(Redis(fleet.folder, "--unixsocket", socket, *user("select")))
    url = f"redis+unix://{LOGIN}{socket.replace(' ', '%20')}?db=1"
    fleet.act_together(fleet.add("python", "node", store=url))
    assert (redis.cli("dbsize"), redis.cli("-n", 1, "exists", "libbreaker:{v1}:record:api")) == ("0", "1")


def test_a_cluster_of_three_and_names_that_look_like_keys(fleet):
    options = ["--cluster-enabled", "yes", *documented_user(), "+cluster|slots"]
    nodes = [fleet.keep(Redis(fleet.folder, "--cluster-port", free_port(), *options)) for _ in "abc"]
    hosts = [f"127.0.0.1:{node.port}" for node in nodes]
    nodes[0].cli("--cluster", "create", *hosts, "--cluster-yes")
    wait_until(lambda: all("cluster_state:ok" in node.cli("cluster", "info") for node in nodes))
    store = f"redis+cluster://{LOGIN}{','.join(hosts)}"
    fleet.use_every_feature(store)

    names = ["a", "{a}", "{a", "a}", "{}", "a:b", "a b", "a_b", "record:a", "A", "é\n"]
    ours, theirs = (fleet.join(store=store, open_for="1h") for _ in "ab")
    for count, name in enumerate(names, 1):
        ours.get(name).trip()
        assert ours.ready()
        breakers = [theirs.get(other) for other in names]
        assert theirs.ready()
        assert [breaker.state for breaker in breakers] == ["open"] * count + ["closed"] * (len(names) - count)


def watched_pair(fleet):
    """A master, its replica, their sentinel, and the URL of the three."""
    options = ["--repl-diskless-sync-delay", 0, *user("select")]
    master = fleet.keep(Redis(fleet.folder, *options))
    replica = fleet.keep(Redis(fleet.folder, *options, "--replicaof", "127.0.0.1", master.port))
    wait_until(lambda: "state=online" in master.cli("info", "replication"))
    config = fleet.folder / "sentinel.conf"
    config.write_text(
        f"sentinel monitor shop 127.0.0.1 {master.port} 1\n"
        "sentinel down-after-milliseconds shop 500\n"
        "sentinel failover-timeout shop 2000\n"
        "user watcher on >other +sentinel|get-master-addr-by-name\n"
    )
    sentinel = fleet.keep(Redis(fleet.folder, program=[REDIS_SERVER, config, "--sentinel"]))
    wait_until(lambda: "master-link-status\nok" in sentinel.cli("sentinel", "replicas", "shop"))
    # The first in the URL knows no master, as it is no sentinel.
    hosts = f"127.0.0.1:{fleet.redis.port},127.0.0.1:{sentinel.port}"
    store = f"redis+sentinel://{LOGIN}{hosts}/shop/2?sentinel_user=watcher&sentinel_password=other"
    return master, replica, sentinel, store


def test_members_leave_a_master_that_a_planned_failover_has_replaced(fleet):
    master, replica, sentinel, store = watched_pair(fleet)
    members = fleet.add("python", "node", store=store, open_for="1h")
    # The sentinel would demote the old master after ten seconds, and end its connections.
    master.cli("acl", "setuser", "default", "-replicaof", "-slaveof", "-client|kill")
    assert sentinel.cli("sentinel", "failover", "shop") == "OK"
    wait_until(lambda: sentinel.cli("sentinel", "get-master-addr-by-name", "shop").endswith(f"\n{replica.port}"))
    fleet.command("open", "api", "--for", "1h", "--force", store=store)
    fleet.reach("open", members)
    members[0].ask("reset")
    wait_until(lambda: fleet.command("why", "api", store=store)["state"] == "closed")
    assert (master.cli("role").split()[0], [member.times("store_error") for member in members]) == ("master", [[], []])


def test_sentinels_lead_the_members_to_a_new_master(fleet):
    master, replica, _, store = watched_pair(fleet)
    members = fleet.add("python", "node", store=store, open_for="1h")
    members[0].ask("trip")
    fleet.reach("open", members)
    fleet.add("python", store=store.replace("=other", "=wrong"), ready="false")
    fleet.add("python", store=store.replace("/shop/", "/unknown/"), ready="false")

    master.process.send_signal(signal.SIGKILL)
    wait_until(lambda: all(member.times("store_error") for member in members))
    assert {fleet.call(member) for member in members} == {"rejected"}
    wait_until(lambda: replica.cli("role").startswith("master"))
    wait_until(lambda: {member.ask("ready") for member in members} == {"true"})
    assert fleet.states(fleet.add("python", store=store)) == ["open"]
    fleet.act_together(members)
    fleet.sync(members)
    assert replica.cli("-n", 2, "get", "libbreaker:{v1}:record:api").split()[1] == "0"
    assert [len(member.times("store_error")) for member in members] == [1, 1]
