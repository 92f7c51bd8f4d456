"""Replays the files of tests/scenarios, whose README describes the steps."""

import asyncio
import json
import re

import pytest

from libbreaker import Breaker, ConfigError, ManualClock, RejectedError
from support import ROOT, STATE_KINDS, Down, kinds, record, settle

FOLDER = ROOT / "tests/scenarios"
INVALID = FOLDER / "invalid-options.json"
CASES = [case for path in sorted(FOLDER.glob("*.json")) if path != INVALID for case in json.loads(path.read_bytes())]


def seconds(value):
    return value / 1000 if isinstance(value, int | float) else value


class ScriptedCall:
    def __init__(self, replay, step):
        self.replay, self.step = replay, step
        self.began, self.errors = [], {}
        self.seen = {"status": "pending", "began": self.began}
        self.options = {"timeout": seconds(step.get("timeout"))}

    def enter(self):
        self.began.append(self.replay.now)
        return self.step["attempts"][min(len(self.began), len(self.step["attempts"])) - 1]

    def act(self, entry):
        if entry in ("success", "bad_value"):
            return entry
        error = {"failure": Down, "ignore": KeyError}[entry]()
        error.retry_after = seconds(self.step.get("retry_after"))
        self.errors[error] = len(self.began)
        raise error

    def target(self):
        return self.act(self.enter())

    async def async_target(self):
        if (entry := self.enter()) == "hang":
            self.hanging = asyncio.get_running_loop().create_future()
            entry = await self.hanging
        return self.act(entry)

    async def run(self):
        breaker, sync = self.replay.breaker, self.replay.sync
        try:
            if self.step.get("fallback"):
                options = {"fallback": "fallback", **self.options}
                value = breaker.execute(self.target, **options) if sync else None
                value = value or await breaker.execute_async(self.async_target, **options)
                self.end("fallback" if value == "fallback" else "ok")
            else:
                result = breaker.try_execute(self.target, **self.options) if sync else None
                result = result or await breaker.try_execute_async(self.async_target, **self.options)
                self.end(result.status, result.error)
        except asyncio.CancelledError:
            self.end("cancelled")
        except KeyError as error:
            self.end(error.breaker_info.status, error)

    def end(self, status, error=None):
        reason = getattr(error, "reason", None)
        self.seen.update(status=status, ended=self.replay.now, error=self.errors.get(error), reason=reason)


class Replay:
    def __init__(self, case, sync=False):
        self.clock, self.sync = ManualClock(), sync
        self.whole_calls = any("execute" in step for step in case["steps"])
        hooks = {"ignore": [KeyError], "fail_if": lambda value: value == "bad_value"} if self.whole_calls else {}
        self.breaker = Breaker("scenario", clock=self.clock, **hooks, **case["options"])
        self.events = record(self.breaker, STATE_KINDS)
        self.steps, self.held = case["steps"], {}

    @property
    def now(self):
        return round(self.clock.now * 1000)

    async def run(self):
        for step in self.steps:
            await self.take(step)
            if self.whole_calls:
                await settle()

    def settle_permit(self, permit, outcome, step):
        asked = {"retry_after": seconds(step["retry_after"])} if "retry_after" in step else {}
        getattr(permit, outcome)(**asked)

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
                self.held[name].hanging.set_result(entry)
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
                assert {field: getattr(snapshot, field) for field in expected} == expected, step
            case {"configure": options}:
                breaker.configure(**options)
            case {"reset": True}:
                breaker.reset()
            case {"trip": duration}:
                breaker.trip(seconds(duration))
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
    [{"state": "open"}, {"events": ["opened"]}, {"snapshot": {"failures": 1}}, {"expect": "a", "began": [5]}, {"x": 1}],
)
async def test_the_runner_fails_on_a_wrong_expectation(step):
    with pytest.raises(AssertionError):
        await Replay({"options": {}, "steps": [{"execute": "a", "attempts": ["success"]}, step]}).run()
