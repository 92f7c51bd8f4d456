//! Replays `tests/scenarios`, or the one file that `SCENARIOS` names.

mod order;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use libbreaker::{
    Attempt, Breaker, Call, CallResult, Error, ManualClock, Options, Permit, Rejected,
};
use libbreaker_core::options::{self as core, Unit, parse};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::support::*;

#[test]
fn every_scenario_passes() {
    let files: Vec<PathBuf> = match std::env::var_os("SCENARIOS") {
        Some(file) => vec![file.into()],
        None => std::fs::read_dir("../tests/scenarios")
            .unwrap()
            .map(|file| file.unwrap().path())
            .collect(),
    };
    let cases =
        files.iter().filter(|file| file.extension().unwrap() == "json").flat_map(read_cases);
    let failed: Vec<_> =
        cases.filter(|case| panics(|| check(case))).map(|case| case["name"].clone()).collect();
    assert!(failed.is_empty(), "{failed:?}");
}

#[test]
fn a_wrong_expectation_fails() {
    for step in [
        json!({"state": "open"}),
        json!({"rejected": "open"}),
        json!({"events": ["opened"]}),
        json!({"snapshot": {"successes": 2}}),
        json!({"expect": "a", "began": [1]}),
        json!({"expect": "a", "stopped": [1]}),
        json!({"log": ["started"]}),
        json!({"nested": [100], "remaining": 99}),
        json!({"dance": true}),
    ] {
        let steps = json!([{"execute": "a", "attempts": ["success"]}, step]);
        assert!(panics(|| check(&json!({"options": {}, "steps": steps}))), "{step}");
    }
}

fn check(case: &Value) {
    if let Some(mentions) = case["mentions"].as_array() {
        let plain = |text: &str| text.to_lowercase().replace(['_', '-'], "");
        let error = Breaker::new("test", options(&case["options"])).unwrap_err().to_string();
        return mentions
            .iter()
            .for_each(|part| assert!(plain(&error).contains(&plain(text(part))), "{error}"));
    }
    replay(case, false);
    if case["sync"] == true {
        replay(case, true);
    }
}

fn replay(case: &Value, blocking: bool) {
    let log = Log::default();
    let (breaker, clock) = order::breaker_for(case, &log);
    let events = Log::of_states(&breaker);
    let mut replay =
        Replay { breaker, clock, events, log, blocking, permits: [].into(), calls: [].into() };
    for step in case["steps"].as_array().unwrap() {
        println!("{}: {step}", case["name"]);
        for _ in 0..step["times"].as_u64().unwrap_or(1) {
            replay.take(step);
            replay.run_calls();
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn length(value: &Value) -> Option<Duration> {
    let spelled = |text| parse::span("step", core::Value::Text(text), Unit::Refused).unwrap();
    value.as_u64().map(ms).or_else(|| value.as_str().map(spelled).map(Duration::from_nanos))
}

struct Replay {
    breaker: Breaker,
    clock: ManualClock,
    events: Log,
    log: Log,
    blocking: bool,
    permits: BTreeMap<String, Permit>,
    calls: BTreeMap<String, (Rc<Script>, Option<Task<'static, ()>>)>,
}

impl Replay {
    fn take(&mut self, step: &Value) {
        let verbs = "at start success failure ignore call rejected state events snapshot configure reset trip execute finish cancel expect listen log record_fallback jump nested";
        let (verb, value) =
            verbs.split(' ').find_map(|verb| Some((verb, step.get(verb)?))).unwrap();
        let breaker = &self.breaker;
        match verb {
            "at" => self.advance(length(value).unwrap()),
            "start" => drop(self.permits.insert(text(value).into(), breaker.start().unwrap())),
            "call" => settle(breaker.start().unwrap(), text(value), step),
            "rejected" => {
                let rejected = breaker.start().unwrap_err();
                assert_eq!(rejected.reason().name(), value);
                step.get("retry_after")
                    .inspect(|wait| assert_eq!(rejected.retry_after(), length(wait)));
            }
            "state" => assert_eq!(breaker.state().name(), value),
            "events" => assert_eq!(json!(self.events.take()), *value),
            "snapshot" => assert_snapshot(&breaker.snapshot(), value),
            "configure" => breaker.configure(options(value)).unwrap(),
            "reset" => breaker.reset(),
            "trip" if value.is_null() => breaker.trip(),
            "trip" => breaker.trip_for(length(value).unwrap()).unwrap(),
            "execute" => self.execute(text(value), step),
            "finish" => self.calls[text(value)].0.finish(step),
            "cancel" => {
                let (script, task) = self.calls.get_mut(text(value)).unwrap();
                *task = None;
                script.end("cancelled");
            }
            "expect" => self.calls[text(value)].0.expect(step),
            "listen" => order::listen(breaker, &self.log, step),
            "log" => assert_eq!(json!(self.log.take()), *value),
            "record_fallback" => breaker.record_fallback(1),
            "jump" => self.clock.advance(length(value).unwrap()),
            "nested" => {
                let remaining = order::nested(breaker, value.as_array().unwrap());
                assert_eq!(remaining, length(&step["remaining"]));
            }
            // Settling takes the permit, so a second time there is nothing to settle.
            _ => self
                .permits
                .remove(text(value))
                .into_iter()
                .for_each(|permit| settle(permit, verb, step)),
        }
    }

    fn advance(&mut self, to: Duration) {
        while self.clock.now() < to {
            let stride = if self.calls.is_empty() { Duration::MAX } else { ms(10) };
            self.clock.advance(stride.min(to - self.clock.now()));
            self.run_calls();
        }
    }

    fn run_calls(&mut self) {
        while let Some(task) =
            self.calls.values_mut().flat_map(|call| &mut call.1).find(|task| task.is_woken())
        {
            task.poll();
        }
    }

    fn execute(&mut self, name: &str, step: &Value) {
        let seen = json!({"expect": name, "status": "pending", "began": []}).into();
        let (breaker, clock, blocking) = (self.breaker.clone(), self.clock.clone(), self.blocking);
        let (step, log) = (step.clone(), self.log.clone());
        let script = Rc::new(Script {
            breaker: breaker.clone(),
            step,
            log,
            clock,
            seen,
            hanging: RefCell::default(),
        });
        let task = Task::new(script.clone().play(breaker, blocking));
        self.calls.insert(name.into(), (script, Some(task)));
    }
}

fn settle(permit: Permit, outcome: &str, step: &Value) {
    match (outcome, length(&step["retry_after"])) {
        ("success", _) => permit.success(),
        ("ignore", _) => permit.ignore(),
        ("failure", None) => permit.failure(1),
        ("failure", Some(wait)) => permit.failure_with_retry_after(1, wait),
        _ => panic!("unknown outcome {outcome}"),
    }
}

struct Script {
    breaker: Breaker,
    step: Value,
    log: Log,
    clock: ManualClock,
    /// In the shape of an `expect` step.
    seen: RefCell<Value>,
    /// The attempts that have hung and have had no `finish` step, by number.
    hanging: RefCell<BTreeMap<u32, oneshot::Sender<Value>>>,
}

#[derive(Debug)]
struct Fault {
    attempt: u32,
    ignored: bool,
    _cause: Option<Box<Rejected>>,
}

impl Script {
    async fn play(self: Rc<Self>, breaker: Breaker, blocking: bool) {
        let (call, target) = (self.call(&breaker), |_: Attempt| self.attempt());
        let at_once = |attempt| Task::new(target(attempt)).poll().unwrap();
        let fallback = |error: Error<Fault, &str>| {
            self.log.push(order::line("run_fallback", &error));
            match error {
                Error::Failed(fault) if self.step["fallback"] == "rethrows" => Err(fault),
                _ => Ok("fallback"),
            }
        };
        match (!self.step["fallback"].is_null(), blocking) {
            (true, true) => self.answer(call.execute_or(at_once, fallback)),
            (true, false) => {
                self.answer(call.execute_or_async(target, async |error| fallback(error)).await)
            }
            (false, true) => self.conclude(call.try_execute(at_once)),
            (false, false) => self.conclude(call.try_execute_async(target).await),
        }
    }

    fn call<'a>(&'a self, breaker: &'a Breaker) -> Call<'a, &'static str, Fault> {
        let wait = length(&self.step["retry_after"]);
        let call = length(&self.step["timeout"]).into_iter().fold(breaker.call(), Call::timeout);
        let call = self.step["command"].as_str().into_iter().fold(call, Call::command);
        let retries = self.step["retries"].as_u64().map(|retries| retries as u32);
        let call = retries.into_iter().fold(call, Call::retries);
        call.ignore(|fault: &Fault| fault.ignored)
            .fail_if(|value| *value == "failed")
            .retry_after(move |_| wait)
    }

    fn finish(&self, step: &Value) {
        let mut hanging = self.hanging.borrow_mut();
        let latest = *hanging.keys().last().unwrap();
        let number = step["attempt"].as_u64().map_or(latest, |number| number as u32);
        hanging.remove(&number).unwrap().send(step["with"].clone()).unwrap();
    }

    fn expect(&self, step: &Value) {
        let (mut seen, hanging) = (self.seen.borrow_mut(), self.hanging.borrow());
        let stopped = hanging.iter().filter(|(_, finish)| finish.is_closed());
        seen["stopped"] = stopped.map(|(number, _)| *number).collect();
        assert_fields(&seen, step);
    }

    /// Attempts are numbered as they enter the target, which an injected one never does.
    fn enter(&self) -> u32 {
        let mut seen = self.seen.borrow_mut();
        let began = seen["began"].as_array_mut().unwrap();
        began.push(self.now());
        began.len() as u32
    }

    async fn attempt(&self) -> Result<&'static str, Fault> {
        let number = self.enter();
        let entries = self.step["attempts"].as_array().unwrap();
        let mut entry = entries[entries.len().min(number as usize) - 1].clone();
        if entry == "hang" {
            let (finish, finished) = oneshot::channel();
            self.hanging.borrow_mut().insert(number, finish);
            entry = finished.await.unwrap();
        }
        let fault = |_cause| Fault { attempt: number, ignored: entry == "ignore", _cause };
        match text(&entry) {
            "success" => Ok("ok"),
            "bad_value" => Ok("failed"),
            "failure" | "ignore" => Err(fault(None)),
            "late_failure" => {
                self.clock.advance(length(&self.step["timeout"]).unwrap());
                Err(fault(None))
            }
            "refused" => {
                let other = Breaker::new("other", Options::new().clock(&self.clock)).unwrap();
                match length(&self.step["retry_after"]) {
                    Some(period) => other.trip_for(period).unwrap(),
                    None => other.configure(Options::new().set("mode", "force_open")).unwrap(),
                }
                Err(fault(other.start().err().map(Box::new)))
            }
            "nested" => self.breaker.execute(|_| Ok::<_, Rejected>("ok")).map_err(|error| {
                fault(Some(match error {
                    Error::Rejected(rejected) => rejected.into(),
                    _ => unreachable!(),
                }))
            }),
            _ => panic!("unknown attempt {entry}"),
        }
    }

    fn answer(&self, result: Result<&'static str, Fault>) {
        self.end(result.as_ref().unwrap_or(&"failed"));
        self.seen.borrow_mut()["error"] = json!(result.err().map(|fault| fault.attempt));
    }

    fn conclude(&self, CallResult { result, status, .. }: CallResult<&str, Fault>) {
        self.end(status.name());
        match result {
            Err(Error::Failed(fault)) => self.seen.borrow_mut()["error"] = fault.attempt.into(),
            Err(Error::Injected(_)) => self.seen.borrow_mut()["error"] = "injected".into(),
            Err(Error::Rejected(why)) => {
                self.seen.borrow_mut()["reason"] = why.reason().name().into()
            }
            _ => {}
        }
    }

    fn end(&self, status: &str) {
        let mut seen = self.seen.borrow_mut();
        (seen["status"], seen["ended"]) = (status.into(), self.now());
    }

    fn now(&self) -> Value {
        json!(self.clock.now().as_millis())
    }
}
