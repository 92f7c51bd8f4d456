"""Replays the files of tests/scenarios, whose README describes the steps."""

import asyncio
import json
import re
import warnings

import pytest

from libbreaker import (
    Breaker,
    CallTimeoutError,
    ConfigError,
    FailedResultError,
    InjectedError,
    ManualClock,
    MemoryStorage,
    RejectedError,
    remaining,
)
from support import ROOT, STATE_KINDS, Down, kinds, ok, record, settle

FOLDER = ROOT / "tests/scenarios"
INVALID = FOLDER / "invalid-options.json"
CASES = [case for path in sorted(FOLDER.glob("*.json")) if path != INVALID for case in json.loads(path.read_bytes())]
CASE_FIELDS = {"name", "options", "steps", "sync", "monitor", "storage", "custom_state"}
# What a step may have beside the field that names it.
STEP_FIELDS = {
    "execute": {"attempts", "timeout", "retries", "retry_after", "fallback", "command"},
    "finish": {"with", "attempt"},
    "expect": {"status", "began", "ended", "reason", "error", "stopped"},
    "failure": {"retry_after"},
    "call": {"times", "retry_after"},
    "rejected": {"times", "retry_after"},
    "listen": {"as", "then"},
    "nested": {"remaining"},
}
DURATIONS = {"usual_duration", "overdue_after"}
MADE_ERRORS = {
    RejectedError: "rejection",
    CallTimeoutError: "timeout",
    FailedResultError: "bad_value",
    InjectedError: "injected",
}


def seconds(value):
    return value / 1000 if isinstance(value, int | float) else value


def numbered(number, kind=Down):
    error = kind()
    error.number = number
    return error


class Log(list):
    def write(self, line, error=None, command=None):
        if command is not None:
            line += f" command={command}"
        if error is not None:
            made = [word for kind, word in MADE_ERRORS.items() if isinstance(error, kind)]
            line += f" error={made[0] if made else error.number}"
        self.append(line)


class LoggingMonitor:
    def __init__(self, log):
        self.log_success = lambda milliseconds: log.write("log_success")
        self.log_failure = lambda milliseconds: log.write("log_failure")
        self.log_opened = lambda: log.write("log_opened")
        self.log_closed = lambda: log.write("log_closed")
        self.log_error = lambda error: log.write("log_error", error)


class LoggingStorage(MemoryStorage):
    def __init__(self, log):
        super().__init__()
        self.log = log

    def fail(self, at):
        self.log.write("storage_fail")
        super().fail(at)

    def clear(self):
        self.log.write("storage_clear")
        super().clear()


class LoggingState:
    def __init__(self, replay, opens_after, reads_breaker=False, throws=None):
        assert throws in (None, "can_perform_health_check")
        self.replay, self.opens_after, self.reads_breaker, self.throws = replay, opens_after, reads_breaker, throws
        self.failures = 0

    def enter(self, line=None, error=None):
        if self.reads_breaker and (breaker := self.replay.breaker):
            breaker.state, breaker.snapshot(), breaker.summary()
        if line:
            self.replay.log.write(line, error)

    def is_closed(self):
        return not self.is_opened()

    def is_opened(self):
        self.enter()
        return self.failures >= self.opens_after

    def can_perform_health_check(self):
        self.enter()
        if self.throws:
            raise OSError("as the scenario asks")
        return False

    def get_summary(self):
        self.enter()
        return "custom"

    def reset(self):
        self.enter("state_reset")
        self.failures = 0

    def track_request_start(self):
        self.enter("track_start")

    def track_request_success(self, token):
        self.enter("track_success")

    def track_request_failure(self, token, error):
        self.enter("track_failure", error)
        self.failures += 1

    def track_request_ignored(self, token):
        self.enter("track_ignored")

    def track_request_fallback(self, error):
        self.enter("track_fallback", error)


class ScriptedCall:
    def __init__(self, replay, step):
        assert step.get("fallback") in (None, True, "rethrows")
        self.replay, self.step, self.began = replay, step, []
        self.seen = {"status": "pending", "began": self.began, "stopped": []}
        self.hanging = {}
        self.options = {
            "timeout": seconds(step.get("timeout")),
            "command": step.get("command"),
            "retries": step.get("retries"),
        }

    def enter(self):
        self.began.append(self.replay.now)
        return self.step["attempts"][min(len(self.began), len(self.step["attempts"])) - 1]

    def act(self, entry, number):
        if entry in ("success", "bad_value"):
            return entry
        if entry == "nested":
            return self.replay.breaker.execute(ok)
        if entry == "refused":
            wait = seconds(self.step.get("retry_after"))
            other = Breaker("other", clock=self.replay.clock, mode="enforce" if wait else "force_open")
            other.trip(wait)
            return other.execute(ok)
        if entry == "late_failure":
            self.replay.clock.advance(self.options["timeout"])
        error = numbered(number, {"failure": Down, "late_failure": Down, "ignore": KeyError}[entry])
        error.retry_after = seconds(self.step.get("retry_after"))
        raise error

    def target(self):
        return self.act(self.enter(), len(self.began))

    async def async_target(self):
        entry, number = self.enter(), len(self.began)
        if entry == "hang":
            self.hanging[number] = asyncio.get_running_loop().create_future()
            try:
                entry = await self.hanging[number]
            except asyncio.CancelledError:
                self.seen["stopped"] = sorted([*self.seen["stopped"], number])
                raise
        if entry == "nested":
            return await self.replay.breaker.execute_async(ok)
        return self.act(entry, number)

    def fallback(self, error):
        self.replay.log.write("run_fallback", error)
        if self.step["fallback"] == "rethrows":
            raise error
        return "fallback"

    async def run(self):
        breaker, sync = self.replay.breaker, self.replay.sync
        try:
            if self.step.get("fallback"):
                value = breaker.execute(self.target, self.fallback, **self.options) if sync else None
                value = value or await breaker.execute_async(self.async_target, self.fallback, **self.options)
                self.end("fallback" if value == "fallback" else "ok")
            else:
                result = breaker.try_execute(self.target, **self.options) if sync else None
                result = result or await breaker.try_execute_async(self.async_target, **self.options)
                self.end(result.status, result.error)
        except asyncio.CancelledError:
            self.end("cancelled")
        except (KeyError, Down) as error:
            self.end(error.breaker_info.status, error)

    def end(self, status, error=None):
        reason, number = getattr(error, "reason", None), getattr(error, "number", None)
        if isinstance(error, InjectedError):
            number = "injected"
        self.seen.update(status=status, ended=self.replay.now, error=number, reason=reason)


class Replay:
    def __init__(self, case, sync=False):
        assert case.keys() <= CASE_FIELDS, f"unknown field in {case}"
        self.clock, self.sync, self.steps, self.held = ManualClock(), sync, case["steps"], {}
        self.log, self.breaker, self.throws = Log(), None, case.get("custom_state", {}).get("throws")
        self.whole_calls = any("execute" in step for step in self.steps)
        objects = {"ignore": [KeyError], "fail_if": lambda value: value == "bad_value"} if self.whole_calls else {}
        if case.get("monitor"):
            objects["monitor"] = LoggingMonitor(self.log)
        if case.get("storage"):
            objects["storage"] = LoggingStorage(self.log)
        if "custom_state" in case:
            objects["state"] = LoggingState(self, **case["custom_state"])
        self.breaker = Breaker("scenario", clock=self.clock, **objects, **case["options"])
        if any("events" in step for step in self.steps):
            self.events = record(self.breaker, STATE_KINDS)

    @property
    def now(self):
        return round(self.clock.now * 1000)

    async def run(self):
        with warnings.catch_warnings(record=True, action="always") as caught:
            for step in self.steps:
                name, *others = step
                assert set(others) <= STEP_FIELDS.get(name, set()), f"unknown field in {step}"
                await self.take(step)
                if self.whole_calls:
                    await settle()
        warned = [str(each.message) for each in caught if each.category is RuntimeWarning]
        assert bool(warned) == bool(self.throws), warned

    def settle_permit(self, permit, outcome, step):
        if outcome == "failure":
            permit.failure(numbered(1), seconds(step.get("retry_after")))
        else:
            getattr(permit, outcome)()

    def listen(self, step):
        prefix = f"{step['as']}:" if "as" in step else ""
        actions = [{"reset": self.breaker.reset}[step["then"]]] if "then" in step else []

        def listener(event):
            self.log.write(prefix + event.kind, event.error, event.command)
            if actions:
                actions.pop()()

        for kind in step["listen"]:
            self.breaker.on(kind, listener)

    def nest(self, timeouts):
        if not timeouts:
            return remaining()
        return self.breaker.execute(lambda: self.nest(timeouts[1:]), timeout=seconds(timeouts[0]))

    async def take(self, step):
        breaker, times = self.breaker, range(step.get("times", 1))
        match step:
            case {"at": time}:
                while (left := time - self.now) > 0:
                    self.clock.advance(seconds(min(left, 10) if self.whole_calls else left))
                    await settle()
            case {"execute": name}:
                call = self.held[name] = ScriptedCall(self, step)
                call.task = asyncio.create_task(call.run())
            case {"finish": name, "with": entry}:
                hanging = self.held[name].hanging
                hanging[step.get("attempt", max(hanging))].set_result(entry)
            case {"cancel": name}:
                self.held[name].task.cancel()
            case {"expect": name, **expected}:
                assert {field: self.held[name].seen.get(field) for field in expected} == expected, step
            case {"start": name}:
                self.held[name] = breaker.start()
            case {"success": name} | {"failure": name} | {"ignore": name}:
                self.settle_permit(self.held[name], next(iter(step)), step)
            case {"call": outcome}:
                for _ in times:
                    self.settle_permit(breaker.start(), outcome, step)
            case {"rejected": reason}:
                for _ in times:
                    with pytest.raises(RejectedError) as raised:
                        breaker.start()
                    assert raised.value.reason == reason, step
                    if "retry_after" in step:
                        assert raised.value.retry_after == pytest.approx(seconds(step["retry_after"])), step
            case {"state": state}:
                assert breaker.state == state, step
            case {"events": expected}:
                assert kinds(self.events) == expected, step
                self.events.clear()
            case {"snapshot": expected}:
                snapshot = breaker.snapshot()
                expected = expected | {field: seconds(expected[field]) for field in expected.keys() & DURATIONS}
                assert {field: getattr(snapshot, field) for field in expected} == expected, step
            case {"configure": options}:
                breaker.configure(**options)
            case {"reset": True}:
                breaker.reset()
            case {"trip": duration}:
                breaker.trip(seconds(duration))
            case {"listen": _}:
                self.listen(step)
            case {"log": expected}:
                assert self.log == expected, step
                self.log.clear()
            case {"record_fallback": True}:
                breaker.record_fallback(numbered(1))
            case {"jump": length}:
                self.clock.advance(seconds(length))
            case {"nested": timeouts, "remaining": expected}:
                assert self.nest(timeouts) == seconds(expected), step
            case _:
                raise AssertionError(f"unknown step {step}")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
async def test_scenario(case):
    await Replay(case).run()


@pytest.mark.parametrize("case", [case for case in CASES if case.get("sync")], ids=lambda case: case["name"])
async def test_scenario_through_the_sync_forms(case):
    await Replay(case, sync=True).run()


@pytest.mark.parametrize("case", json.loads(INVALID.read_bytes()), ids=lambda case: str(case["options"]))
def test_invalid_options(case):
    def plain(text):
        return re.sub("[_-]", "", text.lower())

    with pytest.raises(ConfigError) as raised:
        Breaker("scenario", **case["options"])
    assert [text for text in case["mentions"] if plain(text) not in plain(str(raised.value))] == []


@pytest.mark.parametrize(
    "step",
    [
        {"state": "open"},
        {"events": ["opened"]},
        {"snapshot": {"failures": 1}},
        {"expect": "a", "began": [5]},
        {"expect": "a", "stopped": [1]},
        {"log": ["started"]},
        {"nested": [100], "remaining": 99},
        {"x": 1},
        {"state": "closed", "x": 1},
    ],
)
async def test_the_runner_fails_on_a_wrong_expectation(step):
    with pytest.raises(AssertionError):
        await Replay({"options": {}, "steps": [{"execute": "a", "attempts": ["success"]}, step]}).run()


def test_the_runner_fails_on_an_unknown_field_of_a_case():
    with pytest.raises(AssertionError):
        Replay({"options": {}, "steps": [], "x": 1})
