//! Breakers on a clock that only the test moves, with options written as `"key=value key=value"`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

use libbreaker_core::options::{Layer, Unit, Value};
use libbreaker_core::registry::{Config, Draft};
use libbreaker_core::time::Nanos;
pub use libbreaker_core::time::{MILLISECOND as MS, NEVER, SECOND};
use libbreaker_core::*;

pub const OK: Report = Report::Success;
pub const FAIL: Report = Report::Failure { retry_after: None, retry: true };
pub const CANCEL: Report = Report::Cancelled { timed_out: false };
pub const TIME_OUT: Report = Report::TimedOut { retry: true, runs_on: false };
pub const RUN_ON: Report = Report::TimedOut { retry: true, runs_on: true };

/// A call with a fallback.
pub const PLAIN: Plan =
    Plan { timeout: None, command: None, fallback: true, returning: false, impatient: false };

/// A failure with which the dependency asks for a wait.
pub const fn asking(ms: u64) -> Report {
    Report::Failure { retry_after: Some(ms * MS), retry: true }
}

fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split_whitespace().map(|pair| pair.split_once('=').expect("key=value"))
}

pub fn layer(options: &str) -> Result<Layer, ConfigError> {
    let mut layer = Layer::default();
    pairs(options).try_for_each(|(key, text)| layer.set(key, Value::Text(text), Unit::Refused))?;
    Ok(layer)
}

/// Keys are dotted paths, or with a leading `$` environment variables. `{}` is an empty table.
pub fn config(entries: &str) -> Result<Config, ConfigError> {
    let mut draft = Draft::default();
    for (key, text) in pairs(entries) {
        let value = if text == "{}" { Value::Null } else { Value::Text(text) };
        match key.strip_prefix('$') {
            Some(variable) => draft.set_env(variable, text)?,
            None => draft.set(&key.split('.').collect::<Vec<_>>(), value)?,
        }
    }
    draft.finish()
}

/// Asserts that the fields hold each `name=value` of `expected`.
#[track_caller]
pub fn assert_fields(fields: &Fields, expected: &str, case: &str) {
    for (name, value) in pairs(expected) {
        let found = fields.iter().find(|(other, _)| *other == name).expect(name);
        assert_eq!(found.1.to_string(), value, "{name} in {case:?}");
    }
}

pub fn json(fields: Fields) -> String {
    let mut out = String::new();
    Field::Table(fields).write_json(&mut out);
    out
}

/// One breaker, or several of one registry.
#[derive(Default)]
pub struct Rig {
    pub now: Nanos,
    pub breakers: Vec<Breaker>,
    /// The breaker that is visited.
    pub chosen: usize,
    pub config: Arc<Config>,
    pub bulkheads: Bulkheads,
    pub events: Vec<Event>,
    /// The last visit's [`Effects::judged`].
    pub judged: Option<Outcome>,
}

impl Rig {
    pub fn try_new(options: &str) -> Result<Self, ConfigError> {
        let mut breaker = Breaker::new("api", layer(options)?, 1, &mut Turn::new(0, None))?;
        breaker.listen(Heard::ALL);
        Ok(Self { breakers: vec![breaker], ..Self::default() })
    }

    #[track_caller]
    pub fn new(options: &str) -> Self {
        Self::try_new(options).expect(options)
    }

    /// A registry with a breaker of each name.
    #[track_caller]
    pub fn registry(entries: &str, names: &[&str]) -> Self {
        let mut rig = Self::default();
        rig.reload(entries).expect(entries);
        names.iter().for_each(|name| rig.add(name, "").expect(name));
        rig
    }

    pub fn add(&mut self, name: &str, options: &str) -> Result<(), ConfigError> {
        let turn = &mut Turn::new(self.now, Some(&mut self.bulkheads));
        let mut breaker = Breaker::registered(name, layer(options)?, self.config.clone(), 1, turn)?;
        breaker.listen(Heard::ALL);
        self.breakers.push(breaker);
        Ok(())
    }

    pub fn reload(&mut self, entries: &str) -> Result<(), ConfigError> {
        let config = Arc::new(config(entries)?);
        self.breakers.iter().try_for_each(|breaker| breaker.check_reload(&config))?;
        self.bulkheads.configure(&config).into_iter().for_each(Waker::wake);
        for index in (0..self.breakers.len()).rev() {
            self.on(index).visit(|breaker, turn| breaker.reload(&config, turn))?;
        }
        self.config = config;
        Ok(())
    }

    pub fn on(&mut self, breaker: usize) -> &mut Self {
        self.chosen = breaker;
        self
    }

    pub fn breaker(&mut self) -> &mut Breaker {
        &mut self.breakers[self.chosen]
    }

    pub fn visit<R>(&mut self, action: impl FnOnce(&mut Breaker, &mut Turn) -> R) -> R {
        let mut turn = Turn::new(self.now, Some(&mut self.bulkheads));
        let result = action(&mut self.breakers[self.chosen], &mut turn);
        self.events.extend(turn.effects.events);
        self.judged = turn.effects.judged;
        turn.effects.wakers.into_iter().for_each(Waker::wake);
        result
    }

    pub fn pass(&mut self, ms: u64) -> &mut Self {
        self.now += ms * MS;
        self
    }

    pub fn start(&mut self) -> Result<Permit, Rejection> {
        self.visit(Breaker::start)
    }

    #[track_caller]
    pub fn permit(&mut self) -> Permit {
        self.start().expect("an admission")
    }

    /// The reason why a call is rejected, and its `retry_after` in milliseconds.
    #[track_caller]
    pub fn refusal(&mut self) -> (Reason, Option<u64>) {
        let rejection = self.start().expect_err("a rejection");
        (rejection.reason, rejection.retry_after.map(|wait| wait / MS))
    }

    pub fn settle(&mut self, permit: Permit, report: Report) -> &mut Self {
        self.visit(|breaker, turn| breaker.settle(permit, report, turn));
        self
    }

    /// Starts and settles so many calls, one after the other.
    #[track_caller]
    pub fn calls(&mut self, times: usize, report: Report) -> &mut Self {
        for _ in 0..times {
            let permit = self.permit();
            self.settle(permit, report);
        }
        self
    }

    pub fn configure(&mut self, options: &str) -> Result<(), ConfigError> {
        let options = layer(options)?;
        self.visit(|breaker, turn| breaker.configure(&options, turn))
    }

    pub fn trip(&mut self, ms: Option<u64>) -> &mut Self {
        self.visit(|breaker, turn| breaker.trip(ms.map(|ms| ms * MS), turn));
        self
    }

    pub fn fork(&mut self) {
        self.bulkheads.after_fork();
        self.breakers.iter_mut().for_each(|breaker| breaker.after_fork(2));
    }

    pub fn state(&mut self) -> State {
        self.visit(Breaker::state)
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.visit(Breaker::snapshot)
    }

    /// Asserts that the snapshot holds each `name=value`.
    #[track_caller]
    pub fn shows(&mut self, expected: &str) -> &mut Self {
        assert_fields(&self.snapshot().fields(), expected, expected);
        self
    }

    /// The kinds of the events since this was last asked.
    pub fn heard(&mut self) -> String {
        self.events.drain(..).map(|event| event.kind().name()).collect::<Vec<_>>().join(" ")
    }

    pub fn begin(&mut self, plan: Plan) -> Task {
        let (call, step) = self.visit(|breaker, turn| breaker.begin(plan, turn));
        Task::new(self.chosen, call, step)
    }

    /// Begins a plain call and, if that queues, leaves its waker there.
    pub fn call(&mut self) -> Task {
        let mut task = self.begin(Plan::default());
        self.resume(&mut task);
        task
    }

    pub fn resume(&mut self, task: &mut Task) -> Step {
        task.bell.0.store(false, Relaxed);
        let waker = Waker::from(task.bell.clone());
        let rig = self.on(task.breaker);
        task.step = rig.visit(|breaker, turn| breaker.resume(&mut task.call, &waker, turn));
        task.step
    }

    pub fn report(&mut self, task: &mut Task, report: Report) -> Step {
        let rig = self.on(task.breaker);
        task.step = rig.visit(|breaker, turn| breaker.report(&mut task.call, report, turn));
        task.step
    }

    /// Runs a call whose attempts last so many milliseconds and end so, the last again and again.
    /// Gives when each started, and how the call ended.
    pub fn play(&mut self, plan: Plan, attempts: &[(u64, Report)]) -> (Vec<Nanos>, Task) {
        let (mut task, mut starts) = (self.begin(plan), Vec::new());
        loop {
            match task.step {
                Step::Done(_) => return (starts, task),
                Step::Wait { until, .. } => {
                    self.now = until;
                    self.resume(&mut task);
                }
                Step::Run { until } => {
                    let (ms, report) = attempts[starts.len().min(attempts.len() - 1)];
                    starts.push(self.now);
                    let hangs = matches!(report, Report::TimedOut { .. });
                    self.now = if hangs { until } else { self.now + ms * MS };
                    self.report(&mut task, report);
                }
            }
        }
    }
}

/// A whole call as its host holds it.
pub struct Task {
    pub breaker: usize,
    pub call: Call,
    pub step: Step,
    bell: Arc<Bell>,
}

impl Task {
    pub fn new(breaker: usize, call: Call, step: Step) -> Self {
        Self { breaker, call, step, bell: Arc::default() }
    }

    pub fn woken(&self) -> bool {
        self.bell.0.load(Relaxed)
    }

    /// `runs`, `waits`, the reason that it was rejected for, or its status.
    pub fn fate(&self) -> &'static str {
        match (self.step, self.call.rejection()) {
            (Step::Run { .. }, _) => "runs",
            (Step::Wait { .. }, _) => "waits",
            (Step::Done(Done { status: Status::Rejected, .. }), Some(why)) => why.reason.name(),
            (Step::Done(done), _) => done.status.name(),
        }
    }
}

#[derive(Default)]
struct Bell(AtomicBool);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// The seeds of a random test. `SEED_FACTOR=100` tries a hundred times as many.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("SEED_FACTOR").map_or(1, |factor| factor.parse().unwrap())
}

/// Small and repeatable, which is all that these tests ask of chance.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = (self.0 ^ self.0 >> 32).wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % bound
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// One option of a menu, which is written `"key=this|that key=this|that"`.
    pub fn option(&mut self, menu: &str) -> String {
        let (key, values) = self.pick(&pairs(menu).collect::<Vec<_>>());
        format!("{key}={}", self.pick(&values.split('|').collect::<Vec<_>>()))
    }

    /// About half of a menu's options, which agree with each other.
    pub fn options(&mut self, menu: &str) -> String {
        loop {
            let chosen = |entry| self.one_in(2).then(|| self.option(entry));
            let options: Vec<_> = menu.split_whitespace().filter_map(chosen).collect();
            if Rig::try_new(&options.join(" ")).is_ok() {
                return options.join(" ");
            }
        }
    }
}
