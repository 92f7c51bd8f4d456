//! Processes, a store and the network between them, on simulated time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::task::Waker;

use libbreaker_core::fleet::Fault;
use libbreaker_core::fleet::full::{
    Cause, Change, Entry, FullReply, FullRequest, Override, epoch_of,
};
use libbreaker_core::options::{Layer, Unit, Value};
use libbreaker_core::time::{MILLISECOND as MS, NEVER, Nanos};
use libbreaker_core::{Breaker, Call, Event, Plan, Report, State, Step, Turn};

/// How long a process waits for a reply that was lost.
const TIMEOUT: Nanos = 150 * MS;
pub const FAILURE: Report = Report::Failure { retry_after: None, retry: false };

/// A record with its cause and reports.
#[derive(Default)]
pub struct Shelf {
    pub record: String,
    pub cause: Option<Cause>,
    pub reports: BTreeMap<u64, String>,
}

/// What a store does.
#[derive(Default)]
pub struct Store {
    pub real: Shelf,
    pub dry: Shelf,
    pub overrides: Option<Vec<Override>>,
    /// Each change, and whether it was a dry run's.
    pub history: Vec<(Change, bool)>,
    pub exchanges: u64,
}

pub fn store_time(time: Nanos) -> u64 {
    1_800_000_000_000_000 + time / 1000
}

impl Store {
    pub fn look(&self, time: Nanos) -> FullReply {
        let Self { real, dry, overrides, .. } = self;
        let entry = Entry {
            record: real.record.clone(),
            cause: real.cause.clone(),
            dry_record: dry.record.clone(),
            dry_cause: dry.cause.clone(),
            overrides: overrides.clone(),
        };
        FullReply { now: store_time(time), entry, ..FullReply::default() }
    }

    fn exchange(&mut self, full: FullRequest, time: Nanos) -> FullReply {
        let FullRequest { request, dry_run, cause, change, .. } = full;
        let shelf = if dry_run { &mut self.dry } else { &mut self.real };
        let (now, mut reports) = (store_time(time), Vec::new());
        self.exchanges += 1;
        if epoch_of(&shelf.record) == request.epoch {
            if let Some((report, life)) = request.report {
                shelf.reports.insert(request.member, format!("{now} {} {report}", now + life));
            }
            if request.read {
                reports = shelf.reports.values().cloned().collect();
            }
        }
        let proposal = request.proposal.filter(|_| shelf.record == request.expected);
        let swapped = proposal.is_some();
        if let Some((proposal, _)) = proposal {
            if epoch_of(&proposal) != epoch_of(&shelf.record) {
                (shelf.reports, shelf.cause) = (BTreeMap::new(), cause);
            }
            shelf.record = proposal;
            self.history.extend(change.map(|(change, _)| (change, dry_run)));
        }
        FullReply { swapped, reports, ..self.look(time) }
    }
}

pub struct Process {
    pub breaker: Breaker,
    /// Its calls fail even while the dependency is up.
    pub sick: bool,
    pub dead: bool,
    /// What its breaker has made, of the kinds that it listens to.
    pub events: Vec<Event>,
    /// No two processes agree on the time.
    skew: Nanos,
    due: Nanos,
    waiting: Vec<Call>,
}

enum Happening {
    Due,
    Arrives(Box<FullRequest>),
    Answered(Result<Box<FullReply>, Fault>),
    Notified,
    WaitOver,
    CallEnds(Call, bool),
}

#[derive(Default)]
pub struct World {
    pub now: Nanos,
    pub processes: Vec<Process>,
    pub store: Store,
    pub store_down: bool,
    pub dependency_down: bool,
    /// The share of messages lost, in per cent, and their longest delay.
    pub loss: u64,
    pub delay: Nanos,
    /// Probes admitted, running now, and the most that ever ran at once.
    pub probes: u64,
    pub probing: u64,
    pub most_probing: u64,
    seed: u64,
    queue: BinaryHeap<Reverse<(Nanos, usize)>>,
    happenings: Vec<Option<(usize, Happening)>>,
}

impl World {
    pub fn new(seed: u64, size: usize, options: &str) -> Self {
        let mut world = Self { seed, delay: MS, ..Self::default() };
        (0..size).for_each(|_| world.spawn(options));
        world.run(20 * MS);
        world
    }

    /// Adds a process with options like `open_for=1s probes=2`.
    pub fn spawn(&mut self, options: &str) {
        self.spawn_knowing(options, None);
    }

    pub fn spawn_knowing(&mut self, options: &str, known: Option<FullReply>) {
        let mut layer = Layer::default();
        for (key, value) in options.split_whitespace().filter_map(|pair| pair.split_once('=')) {
            layer.set(key, Value::Text(value), Unit::Refused).unwrap();
        }
        let (seed, skew) = (self.random(u64::MAX), self.random(3_600_000) * MS);
        let breaker = Breaker::new("api", layer, seed, &mut Turn::new(0, None)).unwrap();
        let waiting = Vec::new();
        self.processes.push(Process {
            breaker,
            sick: false,
            dead: false,
            events: Vec::new(),
            skew,
            due: NEVER,
            waiting,
        });
        self.visit(self.processes.len() - 1, |breaker, turn| breaker.join_fleet(seed, known, turn));
    }

    pub fn random(&mut self, bound: u64) -> u64 {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.seed.rotate_right(29) % bound
    }

    pub fn visit<R>(&mut self, at: usize, action: impl FnOnce(&mut Breaker, &mut Turn) -> R) -> R {
        let process = &mut self.processes[at];
        let turn = &mut Turn::new(self.now + process.skew, None);
        let result = action(&mut process.breaker, turn);
        process.events.append(&mut turn.effects.events);
        let (due, wait) = (process.breaker.exchange_due(), process.breaker.exchange_wait());
        if due < std::mem::replace(&mut process.due, due) {
            self.after(wait, at, Happening::Due);
        }
        result
    }

    /// Overrides options like `mode=force_closed retries=2` for so long, in place of any before.
    pub fn set(&mut self, options: &str, life: Nanos) {
        let until = store_time(self.now + life);
        let one = |(key, value): (&str, &str)| Override {
            key: key.into(),
            value: value.into(),
            until,
            ..Override::default()
        };
        let pairs = options.split_whitespace().filter_map(|pair| pair.split_once('='));
        self.store.overrides = Some(pairs.map(one).collect());
        (0..self.processes.len()).for_each(|at| _ = self.send(at, Happening::Notified));
        self.run(20 * MS);
    }

    /// How many living processes read this state.
    pub fn count(&mut self, state: State) -> usize {
        let living: Vec<_> =
            (0..self.processes.len()).filter(|at| !self.processes[*at].dead).collect();
        living.into_iter().filter(|at| self.visit(*at, Breaker::state) == state).count()
    }

    pub fn call(&mut self, at: usize, plan: Plan<'_>) {
        let (call, step) = self.visit(at, |breaker, turn| breaker.begin(plan, turn));
        self.drive(at, call, step);
    }

    /// Lets `length` pass while random processes make `rate` calls a second among them.
    pub fn traffic(&mut self, length: Nanos, rate: u64) {
        for _ in 0..length / MS * rate / 1000 {
            let at = self.random(self.processes.len() as u64) as usize;
            if !self.processes[at].dead {
                self.call(at, Plan::default());
            }
            self.run(1000 * MS / rate);
        }
    }

    pub fn run(&mut self, length: Nanos) {
        let end = self.now + length;
        while let Some(&Reverse((time, index))) = self.queue.peek().filter(|next| next.0.0 <= end) {
            self.queue.pop();
            self.now = time;
            let (at, happening) = self.happenings[index].take().unwrap();
            match happening {
                Happening::CallEnds(_, probe) if self.processes[at].dead => {
                    self.probing -= u64::from(probe)
                }
                _ if self.processes[at].dead => {}
                happening => self.happen(at, happening),
            }
        }
        self.now = end;
    }

    fn after(&mut self, wait: Nanos, at: usize, happening: Happening) {
        self.queue.push(Reverse((self.now + wait, self.happenings.len())));
        self.happenings.push(Some((at, happening)));
    }

    /// Sends a message, and says whether it will arrive.
    fn send(&mut self, at: usize, message: Happening) -> bool {
        let (arrives, delay) = (self.random(100) >= self.loss, self.random(self.delay));
        if arrives {
            self.after(delay, at, message);
        }
        arrives
    }

    fn fail(&mut self, at: usize, timed_out: bool) {
        let fault = Fault { message: "no store".into(), timed_out };
        self.after(if timed_out { TIMEOUT } else { 25 * MS }, at, Happening::Answered(Err(fault)));
    }

    fn happen(&mut self, at: usize, happening: Happening) {
        match happening {
            Happening::Due if self.processes[at].due <= self.now + self.processes[at].skew => {
                let request =
                    self.visit(at, |breaker, turn| breaker.begin_full_exchange(turn)).unwrap();
                if self.store_down || !self.send(at, Happening::Arrives(request.into())) {
                    self.fail(at, !self.store_down);
                }
            }
            Happening::Due => {}
            Happening::Arrives(request) => {
                let reply = self.store.exchange(*request, self.now);
                for listener in 0..if reply.swapped { self.processes.len() } else { 0 } {
                    self.send(listener, Happening::Notified);
                }
                if !self.send(at, Happening::Answered(Ok(reply.into()))) {
                    self.fail(at, true);
                }
            }
            Happening::Answered(reply) => {
                self.visit(at, |breaker, turn| {
                    breaker.finish_full_exchange(reply.map(|it| *it), turn)
                });
                self.resume(at);
            }
            Happening::Notified => self.visit(at, |breaker, _| breaker.refresh()),
            Happening::WaitOver => self.resume(at),
            Happening::CallEnds(mut call, probe) => {
                self.probing -= u64::from(probe);
                let fails = self.dependency_down || self.processes[at].sick;
                let report = if fails { FAILURE } else { Report::Success };
                self.visit(at, |breaker, turn| breaker.report(&mut call, report, turn));
            }
        }
    }

    fn resume(&mut self, at: usize) {
        for call in std::mem::take(&mut self.processes[at].waiting) {
            self.drive(at, call, Step::Wait { until: 0, delay: false });
        }
    }

    fn drive(&mut self, at: usize, mut call: Call, mut step: Step) {
        if let Step::Wait { .. } = step {
            step = self.visit(at, |breaker, turn| breaker.resume(&mut call, Waker::noop(), turn));
        }
        match step {
            Step::Run { .. } => {
                let probe = self.visit(at, Breaker::state) == State::HalfOpen;
                self.probes += u64::from(probe);
                self.probing += u64::from(probe);
                self.most_probing = self.most_probing.max(self.probing);
                self.after(30 * MS, at, Happening::CallEnds(call, probe));
            }
            Step::Wait { until, .. } => {
                let wait = until - (self.now + self.processes[at].skew);
                assert!(wait <= 50 * MS);
                self.processes[at].waiting.push(call);
                self.after(wait, at, Happening::WaitOver);
            }
            Step::Done(_) => assert!(call.elapsed() <= 50 * MS),
        }
    }
}
