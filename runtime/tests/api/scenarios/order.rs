//! The listeners, monitor, custom state and storage of `order.json`, which all write to one log.

use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use libbreaker::*;
use serde_json::Value;

use crate::support::*;

/// `what`, and the name that scenarios have for the error.
pub fn line(what: &str, error: &dyn Debug) -> String {
    let shown = format!("{error:?}");
    let made = [
        ("Rejected", "rejection"),
        ("TimedOut", "timeout"),
        ("FailedResult", "bad_value"),
        ("returned a value", "bad_value"),
    ];
    let name = made.iter().find(|(part, _)| shown.contains(part));
    let number = || shown.chars().filter(char::is_ascii_digit).collect();
    format!("{what} error={}", name.map_or_else(number, |(_, name)| name.to_string()))
}

/// The breaker of a case, with whatever the case gives it.
pub fn breaker_for(case: &Value, log: &Log) -> (Breaker, ManualClock) {
    let (mut given, own) = (options(&case["options"]), Arc::<OnceLock<Breaker>>::default());
    for (field, value) in case.as_object().unwrap() {
        let scribe = Scribe { log: log.clone(), memory: MemoryStorage::new() };
        given = match &**field {
            "name" | "options" | "steps" | "sync" => given,
            "monitor" => given.monitor(scribe),
            "storage" => given.storage(scribe),
            "custom_state" => {
                let (script, own) = (value.clone(), own.clone());
                given.state(Scripted { log: log.clone(), script, failures: 0, own })
            }
            _ => panic!("unknown field {field}"),
        };
    }
    let (breaker, clock) = manual(given);
    own.set(breaker.clone()).unwrap();
    (breaker, clock)
}

pub fn listen(breaker: &Breaker, log: &Log, step: &Value) {
    for name in step["listen"].as_array().unwrap() {
        let kind = *EventKind::ALL.iter().find(|kind| kind.name() == name).unwrap();
        let prefix = step["as"].as_str().map_or(String::new(), |name| format!("{name}:"));
        let (log, own) = (log.clone(), breaker.clone());
        let resets = AtomicBool::new(step["then"] == "reset");
        breaker.on(kind, move |event| {
            let command = event.command.map_or(String::new(), |it| format!(" command={it}"));
            let what = format!("{prefix}{kind}{command}");
            log.push(event.error.map_or_else(|| what.clone(), |error| line(&what, error)));
            if resets.swap(false, SeqCst) {
                own.reset();
            }
        });
    }
}

/// The time remaining in the innermost of calls with these timeouts.
pub fn nested(breaker: &Breaker, timeouts: &[Value]) -> Option<Duration> {
    let call = timeouts[0].as_u64().map(ms).into_iter().fold(breaker.call(), Call::timeout);
    let target = |attempt: Attempt| match &timeouts[1..] {
        [] => Ok::<_, ()>(attempt.remaining()),
        inner => Ok(nested(breaker, inner)),
    };
    call.execute(target).unwrap()
}

struct Scribe {
    log: Log,
    memory: MemoryStorage,
}

impl Monitor for Scribe {
    fn log_success(&self, _: Duration) {
        self.log.push("log_success");
    }

    fn log_failure(&self, _: Duration) {
        self.log.push("log_failure");
    }

    fn log_opened(&self) {
        self.log.push("log_opened");
    }

    fn log_closed(&self) {
        self.log.push("log_closed");
    }

    fn log_error(&self, error: &dyn Debug) {
        self.log.push(line("log_error", error));
    }
}

impl Storage for Scribe {
    fn fail(&self, at: u64) -> Result<(), BoxError> {
        self.log.push("storage_fail");
        self.memory.fail(at)
    }

    fn clear(&self) -> Result<(), BoxError> {
        self.log.push("storage_clear");
        self.memory.clear()
    }

    fn all_since(&self, at: u64) -> Result<Vec<u64>, BoxError> {
        self.memory.all_since(at)
    }

    fn last_failure_time(&self) -> Result<Option<u64>, BoxError> {
        self.memory.last_failure_time()
    }
}

struct Scripted {
    log: Log,
    script: Value,
    failures: u64,
    own: Arc<OnceLock<Breaker>>,
}

impl Scripted {
    fn enter(&self, method: &str) {
        if let Some(breaker) = self.own.get().filter(|_| self.script["reads_breaker"] == true) {
            drop((breaker.state(), breaker.snapshot(), breaker.summary()));
        }
        assert_ne!(self.script["throws"], method);
    }

    fn write(&self, line: String) {
        self.enter(&line);
        self.log.push(line);
    }
}

impl CustomState for Scripted {
    type Token = ();

    fn is_opened(&self) -> bool {
        self.enter("is_opened");
        Some(self.failures) >= self.script["opens_after"].as_u64()
    }

    fn can_perform_health_check(&mut self) -> bool {
        self.enter("can_perform_health_check");
        false
    }

    fn summary(&self) -> String {
        self.enter("get_summary");
        "custom".into()
    }

    fn reset(&mut self) {
        self.write("state_reset".into());
        self.failures = 0;
    }

    fn track_request_start(&mut self) {
        self.write("track_start".into());
    }

    fn track_request_success(&mut self, (): ()) {
        self.write("track_success".into());
    }

    fn track_request_failure(&mut self, (): (), error: &dyn Debug) {
        self.write(line("track_failure", error));
        self.failures += 1;
    }

    fn track_request_ignored(&mut self, (): ()) {
        self.write("track_ignored".into());
    }

    fn track_request_fallback(&mut self, error: &dyn Debug) {
        self.write(line("track_fallback", error));
    }
}
