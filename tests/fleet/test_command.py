"""The `breaker` command, on real members and both stores. cli/tests has the tests of its page."""

import json
import os
import re
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from processes import Member, Process, Redis, free_port, wait_until

BREAKER = os.environ["BREAKER"]
HOSTILE = 'a"b\\\n\x1b[2J\x9b\u202e日本'
only_redis = pytest.mark.parametrize("site", ["redis"], indirect=True)


def run(*words, status=0, **environment):
    done = subprocess.run([BREAKER, *words], capture_output=True, text=True, env=os.environ | environment, timeout=60)
    assert done.returncode == status, done.stderr
    return done


class Running(Process):
    def __init__(self, *words):
        self.start([BREAKER, *words], stderr=subprocess.PIPE)
        self.line, self.complaint = self.process.stdout.readline, self.process.stderr.readline


class Site:
    """A store of either kind, its members, and the command."""

    def __init__(self, kind, folder, request):
        self.folder, self.request = folder, request
        self.redis = self.keep(Redis(folder)) if kind == "redis" else None
        self.store = self.redis.url if self.redis else f"file://{folder}/store"

    def keep(self, process):
        self.request.addfinalizer(process.close)
        return process

    def add(self, *hosts, name="api", **defaults):
        config = self.folder / "members.json"
        config.write_text(json.dumps({"store": self.store, "defaults": {"window": "1min", **defaults}}))
        members = [self.keep(Member(host, config, name)) for host in hosts]
        wait_until(lambda: all(member.ask("ready") == "true" for member in members))
        return members

    def run(self, *words, status=0):
        return run(*words, status=status, BREAKER__STORE=self.store)

    def json(self, *words):
        return json.loads(self.run(*words, "--json").stdout)

    def start(self, *words):
        return self.keep(Running(*words, "--store", self.store))

    def lose(self):
        self.redis.close() if self.redis else (self.folder / "store").rename(self.folder / "away")

    def restore(self):
        self.redis.restart() if self.redis else (self.folder / "away").rename(self.folder / "store")


@pytest.fixture(params=["redis", "file"])
def site(request, tmp_path):
    return Site(request.param, tmp_path, request)


def reach(state, members):
    wait_until(lambda: {member.ask("state") for member in members} == {state})


def get(url, path, method="GET", **headers):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_open_and_close_reach_every_member(site):
    members = site.add("python", "node")
    opened = site.run("open", "api", "--for", "20min", "--note", "migration")
    assert re.match(r'Opened "api" for 20min, until \d{4}-', opened.stdout) and opened.stderr == ""
    reach("open", members)
    why = site.json("why", "api")
    assert (why["state"], why["members"], why["cause"]["rule"]) == ("open", 2, "trip")
    assert datetime.fromisoformat(why["until"]) - datetime.fromisoformat(why["since"]) == timedelta(minutes=20)
    assert 1_000_000 < why["remaining_ms"] <= 1_200_000
    assert re.search(r"By .*breaker, pid \d+\)\n +Note +migration", site.run("why", "api").stdout)

    assert site.json("close", "api")["breaker"]["state"] == "closed"
    reach("closed", members)
    assert [(entry["change"], entry["note"]) for entry in site.json("log")] == [
        ("tripped", "migration"),
        ("reset", None),
    ]


def test_why_tells_one_sick_member_from_an_outage(site, api):
    sick, other = site.add("python", "python", consecutive_failures=2, open_for="1h")
    site.add("node", name="accounts")
    assert other.ask(f"call {api.url}/status/200") == "ok"
    for _ in range(2):
        sick.ask(f"call {api.url}/status/503")
    wait_until(lambda: site.json("why", "api")["open_alone"] == 1)
    assert re.search(r"is closed.*Open alone +1 member", site.run("why", "api").stdout, re.S)
    rows = [line.split() for line in site.run("list").stdout.splitlines()[1:]]
    assert rows == [["api", "closed", "-", "2", "1", "1", "-"], ["accounts", "closed", "-", "1", "0", "0", "-"]]

    for _ in range(2):
        other.ask(f"call {api.url}/status/503")
    wait_until(lambda: site.json("why", "api")["state"] == "open")
    cause = site.json("why", "api")["cause"]
    assert (cause["rule"], cause["error"], cause["failing"], cause["voters"]) == (
        "consecutive_failures",
        "HTTPError",
        2,
        2,
    )
    assert cause["by"]["pid"] in (sick.process.pid, other.process.pid)
    for text in site.run("why", "api").stdout, site.run("log", "api").stdout:
        assert cause["summary"] in text and "HTTPError" in text and "Service Unavailable" not in text


def test_why_shows_reopenings_and_the_dry_run(site, api):
    members = site.add("python", "python", consecutive_failures=1, open_for="50ms")
    wait_until(
        lambda: all(m.ask(f"call {api.url}/status/503") for m in members) and site.json("why", "api")["reopenings"]
    )
    assert "by failed probes" in site.run("why", "api").stdout

    for member in site.add("node", "node", name="trial", consecutive_failures=1, open_for="1h", mode="dry_run"):
        member.ask(f"call {api.url}/status/503")
    wait_until(lambda: "open in the dry run" in site.run("list").stdout)
    assert re.search(r"is closed.*dry run.* it is open.*consecutive_failures", site.run("why", "trial").stdout, re.S)


def test_overrides_are_set_shown_unset_and_end(site):
    members = site.add("python", "node")
    site.run("set", "api", "mode=force_open", "retries=2", "--for", "1h", "--note", "drill")
    reach("open", members)
    wait_until(lambda: site.json("why", "api")["effective_state"] == "force_open")
    assert re.search(r"Override mode=force_open\n.*\n +By .*\n +Note +drill", site.run("why", "api").stdout)
    assert "mode=force_open retries=2" in site.run("list").stdout
    assert "will stay open" in site.run("close", "api").stderr

    assert "Still in force: retries=2" in site.run("unset", "api", "mode").stdout
    reach("closed", members)
    assert "no override of timeout" in site.run("unset", "api", "timeout").stderr
    assert site.json("unset", "api")["removed"] == ["retries"]
    assert "nothing changed" in site.run("unset", "api").stderr
    options = [entry["options"] for entry in site.json("log", "api") if entry["options"]]
    assert options == [{"mode": "force_open", "retries": "2"}, {"mode": None}, {"retries": None}]

    site.run("set", "api", "retries=1", "--for", "100ms")
    wait_until(lambda: site.json("why", "api")["overrides"] == [])


def test_options_are_checked_first_and_refusals_are_shown(site):
    site.add("python", open_for="1min")
    for option, complaint in [("timout=1s", "did you mean timeout"), ("timeout=5", "has no unit")]:
        assert complaint in site.run("set", "api", option, "--for", "1h", "--force", status=1).stderr
    contradiction = "set", "api", "open_for_max=10s", "--for", "1h", "--config", site.folder / "members.json"
    assert "open_for_max" in site.run(*contradiction, status=1).stderr
    assert site.json("log") == []

    site.run(*contradiction, "--force")
    wait_until(lambda: site.json("why", "api")["refusals"])
    assert re.search(r"could not apply an override:\n.*open_for_max", site.run("why", "api").stdout)


@pytest.mark.parametrize("mode", ["force_closed", "disabled", "dry_run"])
def test_open_warns_of_members_that_will_not_reject(site, mode):
    site.add("python", mode=mode)
    assert site.json("open", "api", "--for", "1h")["warnings"] == [
        f"1 of 1 member will not reject calls, being in {mode}"
    ]


def test_list_gives_no_count_of_failing_members_that_report_none(site):
    site.add("python", mode="force_closed")
    assert site.run("list").stdout.splitlines()[1].split()[:6] == ["api", "force_closed", "-", "1", "-", "-"]


@only_redis
def test_set_warns_of_an_older_release(site):
    now = int(site.redis.cli("time").split()[0]) * 10**6
    site.redis.cli("hset", "libbreaker:{v1}:reports:api", 11, f"{now} {now + 10**9} 0 0 901 900 1 0 0")
    assert "1 member of an older release" in site.run("set", "api", "retries=1", "--for", "1h").stderr


def test_a_name_that_was_never_seen_is_refused(site):
    site.add("python", name="payments")
    for command, *rest in (
        ["why"],
        ["log"],
        ["close"],
        ["unset"],
        ["open", "--for=1h"],
        ["set", "retries=1", "--for=1h"],
    ):
        assert 'The nearest is "payments"' in site.run(command, "paymnets", *rest, status=1).stderr
    assert site.json("log") == []

    config = site.folder / "named.toml"
    config.write_text("[breakers.refunds]\nretries = 1\n")
    assert "none is connected" in site.run("why", "refunds", "--config", config).stdout
    assert "no member is connected" in site.run("--config", config, "open", "refunds", "--for", "1h").stderr
    site.run("open", "later", "--for", "1h", "--force")
    assert site.add("python", name="later")[0].ask("state") == "open"


def test_the_store_comes_from_the_flag_then_the_variable_then_the_file(tmp_path):
    stores = {name: f"file://{tmp_path}/{name}" for name in ("flag", "variable", "file")}
    for name, store in stores.items():
        run("--store", store, "open", name, "--for", "1h", "--force")
    config = tmp_path / "breakers.toml"
    config.write_text(f'store = "{stores["file"]}"')

    def used(*words, **environment):
        return json.loads(run("--json", "list", *words, **environment).stdout)["breakers"][0]["name"]

    assert used("--config", config) == "file"
    assert used("--config", config, BREAKER__STORE=stores["variable"]) == "variable"
    assert used("--config", config, "--store", stores["flag"], BREAKER__STORE=stores["variable"]) == "flag"
    assert "no store is named" in run("list", status=2).stderr
    assert "--for" in run("open", "flag", "--store", stores["flag"], status=2).stderr


def test_a_lost_store_fails_commands_but_not_a_followed_log(site):
    site.run("open", "api", "--for", "1h", "--force")
    log = site.start("log", "--follow", "--json")
    assert json.loads(log.line())["change"] == "tripped"
    site.lose()
    assert "will keep trying" in log.complaint()
    for words in ["list"], ["why", "api"], ["log"], ["close", "api"], ["open", "api", "--for", "1h"]:
        assert site.run(*words, status=3).stdout == ""
    site.restore()
    assert log.complaint() == "the store is back\n"
    site.run("close", "api", "--force")
    assert json.loads(log.line())["change"] == "reset"


@only_redis
def test_a_change_that_the_store_refuses_fails(site):
    site.run("open", "api", "--for", "1h", "--force")
    site.redis.cli("replicaof", "127.0.0.1", free_port())
    for words in ["close", "api"], ["set", "api", "retries=1", "--for", "1h"]:
        assert site.run(*words, "--force", status=3).stderr.startswith("error: the change was not confirmed")


def test_no_password_is_printed(tmp_path):
    url = f"redis://app:hunter2@127.0.0.1:{free_port()}"
    config = tmp_path / "breakers.toml"
    config.write_text(f'store = "{url}"')
    for status, *words in [
        (0, "--help"),
        (0, "list", "--help"),
        (0, "check", config),
        (0, "check", config, "--json"),
        (1, "check", url),
        (1, "list", "--config", url),
        (1, "list", "--store", url.replace("redis", "http")),
        (2, url),
        (2, "list", url),
        (2, "list", "redis+unix:///run/redis?password=hunter2"),
        (2, "list", f"--stor={url}"),
        (2, "list", f"--json={url}"),
        (2, "open", "api", "--for", url),
        (3, "list"),
    ]:
        done = run(*words, status=status, BREAKER__STORE=url)
        assert done.stdout + done.stderr and "hunter2" not in done.stdout + done.stderr, words


def test_names_and_notes_stay_text(site):
    said = [
        site.run(*words, "--for", "1h", "--force", "--note", HOSTILE)
        for words in (["open", HOSTILE], ["set", HOSTILE, "retries=1"])
    ]
    said += [site.run(*words) for words in (["list"], ["why", HOSTILE], ["log"], ["log", "--json"])]
    said += [site.run("why", "other", status=1)]
    for done in said:
        text = done.stdout + done.stderr
        assert "\\n\\u001b[2J\\u009b\\u202e日本" in text.replace("\\u000a", "\\n"), done.args
        assert text.replace("\n", "").isprintable(), done.args
    why = site.json("why", HOSTILE)
    assert (why["name"], why["cause"]["note"]) == (HOSTILE, HOSTILE)


def test_a_closed_pipe_ends_quietly(site):
    site.run("open", "api", "--for", "1h", "--force")
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        for words in ["list"], ["log", "--follow"], ["--help"]:
            done = subprocess.run([BREAKER, "--store", site.store, *words], stdout=pipe, stderr=subprocess.PIPE)
            assert (done.returncode, done.stderr) == (0, b"")


TOML = """defaults.timeout = "2s"
breakers."café" = {preset = "mjolnir", retries = 1}
bulkheads.db.max_concurrent = 4
"""
YAML = """defaults: {timeout: 2s}
breakers: {café: {preset: mjolnir, retries: 1}}
bulkheads: {db: {max_concurrent: 4}}
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.toml", TOML.encode()),
        ("notepad.toml", TOML.replace("\n", "\r\n").encode("utf-8-sig")),
        ("powershell.YML", YAML.replace("\n", "\r\n").encode("utf-16")),
    ],
    ids=["plain", "notepad", "powershell"],
)
def test_check_names_the_layer_of_each_option(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content)
    checked = json.loads(run("check", path, "--json", BREAKER__DEFAULTS__RETRIES="3").stdout)
    options = {key: (option["value"], option["layer"]) for key, option in checked["breakers"]["café"].items()}
    assert options["open_for"] == (10_000, "breakers.café, by its preset")
    assert options["retries"] == (3, "environment, BREAKER__DEFAULTS")
    assert options["probes"] == (1, "built-in")
    assert checked["other_breakers"]["timeout"] == {"value": 2000, "text": "2s", "layer": "defaults"}
    assert checked["bulkheads"]["db"]["max_concurrent"] == 4
    text = run("check", path).stdout
    assert re.search(r"retries +1 +breakers.café", text) and "built-in" not in text
    assert re.search(r"probes +1 +built-in", run("check", path, "café", "--all").stdout)


def test_check_refuses_a_wrong_file(tmp_path):
    path = tmp_path / "breakers.toml"
    assert "cannot be read" in run("check", path, status=1).stderr
    path.touch()
    assert "the file is empty" in run("check", path).stderr
    for text, complaint in [
        ("[defaults]\ntimout = '1s'", "did you mean timeout"),
        ("store = 'cache'", "store"),
        ("[", "line 1"),
    ]:
        path.write_text(text)
        assert complaint in run("check", path, status=1).stderr


def test_metrics_pass_promtool_and_say_when_the_store_is_lost(site):
    site.run("open", HOSTILE, "--for", "1h", "--force")
    (member,) = site.add("python")
    url = site.start("serve", "--listen", "0").line().strip()
    metrics = get(url, "/metrics")[1]
    label = HOSTILE.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    for sample in "store_up", 'members{breaker="api"}', f'state{{breaker="{label}",state="open"}}':
        assert f"\nbreaker_fleet_{sample} 1\n" in metrics
    subprocess.run([os.environ["PROMTOOL"], "check", "metrics"], input=metrics.encode(), check=True)
    manual = (Path(__file__).parents[2] / "docs/command.md").read_text()
    assert [name for name in re.findall(r"TYPE breaker_fleet_(\w+)", metrics) if f"`{name}`" not in manual] == []
    member.leave()
    site.lose()
    wait_until(lambda: get(url, "/metrics")[1].endswith("\nbreaker_fleet_store_up 0\n"))


@only_redis
def test_the_server_is_read_only_and_local(site):
    url = json.loads(site.start("serve", "--listen", "127.0.0.1:0", "--json").line())["url"]
    status, _, headers = get(url, "/")
    assert status == 200 and headers["Content-Security-Policy"].startswith("default-src 'none'")
    hosts = {"localhost:1": 200, "[::1]": 200, "shop.example": 403, "127.0.0.1.example": 403, "": 403}
    assert {host: get(url, "/view.json", Host=host)[0] for host in hosts} == hosts
    assert (get(url, "/view.json", "POST")[0], get(url, "/../Cargo.toml")[0]) == (405, 404)
    assert "cannot serve" in site.run("serve", "--listen", urlsplit(url).netloc, status=1).stderr


@only_redis
def test_viewers_share_readings_and_nobody_hangs_the_server(site):
    url = site.start("serve", "--listen", "0").line().strip()
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as slow, ThreadPoolExecutor(20) as pool:
        slow.sendall(b"GET / HT")
        moments = set(pool.map(lambda _: json.loads(get(url, "/view.json")[1])["now"], range(100)))
        moments = sorted(map(datetime.fromisoformat, moments))
        assert all(later - earlier > timedelta(seconds=0.9) for earlier, later in pairwise(moments))

        site.redis.cli("config", "resetstat")
        time.sleep(1.5)
        assert re.findall(r"cmdstat_(?!config)\w+", site.redis.cli("info", "commandstats")) == []

        site.redis.process.send_signal(signal.SIGSTOP)
        waiting = [pool.submit(get, url, "/view.json") for _ in range(10)]
        assert get(url, "/")[0] == 200
        assert {request.result()[0] for request in waiting} == {503}
