//! Processes, a store and the network between them, on simulated time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::task::Waker;

use libbreaker_core::fleet::{Fault, Reply, Request};
use libbreaker_core::options::{Layer, Unit, Value};
use libbreaker_core::time::{MILLISECOND as MS, NEVER, Nanos};
use libbreaker_core::{Breaker, Call, Plan, Report, State, Step, Turn};

/// How long a process waits for a reply that was lost.
const TIMEOUT: Nanos = 150 * MS;
pub const FAILURE: Report = Report::Failure { retry_after: None, retry: false };

/// What the store's script does.
#[derive(Default)]
pub struct Store {
    pub record: String,
    pub reports: BTreeMap<u64, String>,
    pub exchanges: u64,
}

impl Store {
    fn exchange(&mut self, request: Request, time: Nanos) -> Reply {
        let epoch = |record: &str| record.split(' ').next().unwrap().parse().unwrap_or(0u64);
        let mut reply = Reply { now: 1_800_000_000_000_000 + time / 1000, ..Reply::default() };
        self.exchanges += 1;
        if epoch(&self.record) == request.epoch {
            if let Some((report, life)) = request.report {
                let report = format!("{} {} {report}", reply.now, reply.now + life);
                self.reports.insert(request.member, report);
            }
            if request.read {
                reply.reports = self.reports.values().cloned().collect();
            }
        }
        if let Some((proposal, _)) = request.proposal.filter(|_| self.record == request.expected) {
            if epoch(&proposal) != epoch(&self.record) {
                self.reports.clear();
            }
            (self.record, reply.swapped) = (proposal, true);
        }
        Reply { record: self.record.clone(), ..reply }
    }
}

pub struct Process {
    pub breaker: Breaker,
    /// Its calls fail even while the dependency is up.
    pub sick: bool,
    pub dead: bool,
    /// No two processes agree on the time.
    skew: Nanos,
    due: Nanos,
    waiting: Vec<Call>,
}

enum Happening {
    Due,
    Arrives(Request),
    Answered(Result<Reply, Fault>),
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
            skew,
            due: NEVER,
            waiting,
        });
        self.visit(self.processes.len() - 1, |breaker, turn| breaker.set_fleet(Some(seed), turn));
    }

    pub fn random(&mut self, bound: u64) -> u64 {
        self.seed = self.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        self.seed.rotate_right(29) % bound
    }

    pub fn visit<R>(&mut self, at: usize, action: impl FnOnce(&mut Breaker, &mut Turn) -> R) -> R {
        let process = &mut self.processes[at];
        let result = action(&mut process.breaker, &mut Turn::new(self.now + process.skew, None));
        let (due, wait) = (process.breaker.exchange_due(), process.breaker.exchange_wait());
        if due < std::mem::replace(&mut process.due, due) {
            self.after(wait, at, Happening::Due);
        }
        result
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
                let request = self.visit(at, |breaker, turn| breaker.begin_exchange(turn)).unwrap();
                if self.store_down || !self.send(at, Happening::Arrives(request)) {
                    self.fail(at, !self.store_down);
                }
            }
            Happening::Due => {}
            Happening::Arrives(request) => {
                let reply = self.store.exchange(request, self.now);
                for listener in 0..if reply.swapped { self.processes.len() } else { 0 } {
                    self.send(listener, Happening::Notified);
                }
                if !self.send(at, Happening::Answered(Ok(reply))) {
                    self.fail(at, true);
                }
            }
            Happening::Answered(reply) => {
                self.visit(at, |breaker, turn| breaker.finish_exchange(reply, turn));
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
