//! A naive breaker that keeps every call in a list and counts afresh each time. The core must agree
//! with it on every admission, state, count and state event.

use libbreaker_core::options::{Key::*, OFF, Settings};
use libbreaker_core::time::Nanos;
use libbreaker_core::{Breaker, EventKind, Mode, Permit, Reason, Report, State, WHOLE};

use crate::harness::*;

/// Time moves in whole buckets of either window, so the core's windows are exact too.
const TICK_MS: u64 = 100;

const MENU: &str = "failing_for=300ms|1s|off failure_rate=29%|50%|100%|off min_calls=1|4|8
    consecutive_failures=3|12|off|off failure_count=2|5|off|off window_calls=5|12|off
    slow_call=100ms|300ms|off slow_call_rate=40%|100%|off open_for=200ms|500ms open_for_max=2s
    retry_after_max=1s probes=1|2|3 probe_lease=100ms|1s close_after=1|3 reopen_after=1|2
    max_concurrent=1|4|12|off open_at_capacity=true|false rate_limit=5/s|50/s|2/300ms|off burst=1|6
    mode=enforce|enforce|enforce|enforce|dry_run|dry_run|force_open|force_closed|disabled";

type Refusal = (Reason, Option<Nanos>);

struct Running {
    permit: Permit,
    number: u64,
    started: Nanos,
    counted: bool,
    holds_slot: bool,
    /// It is of this generation, and the rules see it.
    judged: bool,
    /// Only a call that starts under `slow_call` is timed.
    timed: bool,
    lease: Nanos,
}

#[derive(Default)]
struct Model {
    options: Settings,
    now: Nanos,
    running: Vec<Running>,
    admitted: u64,
    /// When each call ended, whether it failed and whether it was slow.
    outcomes: Vec<(Nanos, bool, bool)>,
    run: Vec<Nanos>,
    open_until: Option<Nanos>,
    probed: bool,
    probe_results: [u64; 2],
    reopenings: u32,
    /// The tokens, as the time that it takes to earn them.
    credit: Nanos,
    /// Successes, failures, ignored, rejected.
    totals: [u64; 4],
}

impl Model {
    fn count(&self, test: impl Fn(&Running) -> bool) -> u64 {
        self.running.iter().filter(|call| test(call)).count() as u64
    }

    fn is_full(&self) -> bool {
        self.count(|call| call.holds_slot) >= self.options[MaxConcurrent]
    }

    fn state(&self) -> State {
        match (self.options.mode(), self.open_until) {
            (Mode::ForceOpen, _) => State::Open,
            (Mode::ForceClosed | Mode::Disabled, _) => State::Closed,
            (_, Some(until)) if self.now >= until => State::HalfOpen,
            (_, None) if !self.is_full() || self.options[OpenAtCapacity] == 0 => State::Closed,
            _ => State::Open,
        }
    }

    /// The state as events tell it.
    fn told(&self) -> EventKind {
        match self.state() {
            State::Closed => EventKind::Closed,
            State::HalfOpen if self.probed => EventKind::HalfOpened,
            _ => EventKind::Opened,
        }
    }

    fn refusal(&self) -> Option<Refusal> {
        let leases = self.running.iter().filter(|call| call.judged && call.lease > self.now);
        let leases: Vec<_> = leases.map(|call| call.lease - self.now).collect();
        let forced = self.options.mode() == Mode::ForceOpen;
        match self.state() {
            _ if self.options.mode() == Mode::Disabled => None,
            State::Open if forced => Some((Reason::Open, None)),
            State::Open => Some((Reason::Open, self.open_until.map(|until| until - self.now))),
            State::HalfOpen if leases.len() as u64 >= self.options[Probes] => {
                Some((Reason::Open, leases.into_iter().min()))
            }
            _ if self.is_full() => Some((Reason::Bulkhead, None)),
            _ => {
                let wait = self.options.get(RateLimit)?.saturating_sub(self.credit);
                (wait > 0).then_some((Reason::RateLimit, Some(wait)))
            }
        }
    }

    fn admit(&mut self, permit: Permit, refused: bool) {
        let counted = self.options.mode() != Mode::Disabled;
        let holds_slot = counted && !refused;
        let judged = holds_slot && self.options.mode() != Mode::ForceClosed;
        self.admitted += u64::from(judged);
        self.probed |= judged;
        self.credit -= self.options.get(RateLimit).filter(|_| holds_slot).unwrap_or(0);
        let (number, started, timed) = (self.admitted, self.now, self.options[SlowCall] != OFF);
        let lease = started + self.options[ProbeLease];
        let call = Running { permit, number, started, counted, holds_slot, judged, timed, lease };
        self.running.push(call);
    }

    fn settle(&mut self, call: &Running, report: Report) {
        let (total, asked) = match report {
            Report::Success => (0, 0),
            Report::Failure { retry_after, .. } => (1, retry_after.unwrap_or(0)),
            _ => (2, 0),
        };
        self.totals[total] += u64::from(call.counted);
        if !call.judged || report == Report::Ignored {
            return;
        }
        let failed = report != Report::Success;
        let slow = call.timed && self.now - call.started >= self.options[SlowCall];
        let opens = if self.open_until.is_none() {
            self.outcomes.push((self.now, failed, slow));
            self.run = if failed { [&self.run[..], &[self.now]].concat() } else { Vec::new() };
            (failed || slow) && self.meets_a_rule(call)
        } else {
            self.judge_probe(failed || slow && self.options[SlowCallRate] != OFF)
        };
        if opens {
            let period = self.options[OpenFor] << self.reopenings.min(20);
            let asked = asked.min(self.options[RetryAfterMax]);
            self.begin_generation(Some(period.min(self.options[OpenForMax]).max(asked)));
        }
    }

    /// Says whether the circuit reopens.
    fn judge_probe(&mut self, failed: bool) -> bool {
        self.probe_results[usize::from(failed)] += 1;
        let enough = self.options[if failed { ReopenAfter } else { CloseAfter }];
        let decided = self.probe_results[usize::from(failed)] >= enough;
        if decided && !failed {
            self.begin_generation(None);
        }
        self.reopenings += u32::from(decided && failed);
        decided && failed
    }

    /// Calls, failures and slow calls.
    fn window(&self) -> [u64; 3] {
        let latest = self.outcomes.iter().rev().take(self.options[WindowCalls] as usize);
        let young = latest.take_while(|(at, ..)| self.now - at < self.options[Window]);
        young.fold([0; 3], |[calls, failures, slows], &(_, failed, slow)| {
            [calls + 1, failures + u64::from(failed), slows + u64::from(slow)]
        })
    }

    fn meets_a_rule(&self, call: &Running) -> bool {
        let (options, run) = (&self.options, self.run.len() as u64);
        let overtaken = self.count(|call| call.judged).saturating_sub(self.admitted - call.number);
        let [calls, failures, slow] = self.window();
        let meets = |key, part: u64, whole: u64| {
            calls >= options[MinCalls]
                && options.get(key).is_some_and(|rate| part * WHOLE >= rate * whole)
        };
        meets(FailureRate, failures, calls + overtaken)
            || meets(SlowCallRate, slow, calls)
            || run >= 10 + overtaken && self.now - self.run[0] >= options[FailingFor]
            || run >= options[ConsecutiveFailures]
            || failures >= options[FailureCount]
    }

    /// Opens for `period`, or closes.
    fn begin_generation(&mut self, period: Option<Nanos>) {
        self.running.iter_mut().for_each(|call| call.judged = false);
        self.open_until = period.map(|period| self.now + period);
        (self.probed, self.probe_results) = (false, [0, 0]);
        if period.is_none() {
            (self.outcomes, self.run, self.reopenings) = Default::default();
        }
    }

    fn pass(&mut self, length: Nanos) {
        let most = self.options[RateLimit].saturating_mul(self.options[Burst]);
        self.now += length;
        self.credit = self.credit.saturating_add(length).min(most);
    }

    fn configure(&mut self, new: Settings) {
        let old = std::mem::replace(&mut self.options, new);
        if [Window, WindowCalls].iter().any(|key| old[*key] != self.options[*key]) {
            self.outcomes.clear();
        }
        if old[RateLimit] != self.options[RateLimit] {
            let tokens = old.get(RateLimit).map_or(OFF, |interval| self.credit / interval);
            self.credit = tokens.saturating_mul(self.options[RateLimit]);
        }
        self.pass(0);
    }
}

/// Does one random thing to both, and gives the state events that it should cause.
fn step(rig: &mut Rig, model: &mut Model, random: &mut Random, health: usize) -> Vec<EventKind> {
    let mut told = vec![model.told()];
    match random.below(100) {
        0..42 => {
            let refusal = model.refusal();
            model.totals[3] += u64::from(refusal.is_some());
            let enforced = refusal.filter(|_| model.options.mode() != Mode::DryRun);
            let started = rig.start().map_err(|why| (why.reason, why.retry_after));
            assert_eq!(started.err(), enforced);
            started.into_iter().for_each(|permit| model.admit(permit, refusal.is_some()));
        }
        42..84 if !model.running.is_empty() => {
            let call = model.running.remove(random.below(model.running.len()));
            let other =
                random.pick(&[FAIL, FAIL, FAIL, asking(700), asking(9000), Report::Ignored]);
            let report = if random.below(4) < health { OK } else { other };
            rig.settle(call.permit, report);
            model.settle(&call, report);
        }
        84..87 => {
            let _ = rig.configure(&random.option(&format!("{MENU} window=500ms|1s")));
            model.configure(rig.breaker().settings().clone());
        }
        87 if random.one_in(2) => {
            let ms = random.pick(&[None, Some(300)]);
            rig.trip(ms);
            model.begin_generation(Some(ms.map_or(model.options[OpenFor], |ms| ms * MS)));
        }
        87 => {
            rig.visit(Breaker::reset);
            model.begin_generation(None);
        }
        _ => {
            let ms = TICK_MS * random.pick(&[1, 1, 1, 1, 1, 2, 3, 11]);
            rig.pass(ms);
            model.pass(ms * MS);
        }
    }
    told.push(model.told());
    told.dedup();
    told.split_off(1)
}

#[test]
fn the_core_agrees_with_a_naive_model() {
    let mut changes = 0;
    for seed in seeds(400) {
        let random = &mut Random(seed);
        let options = random.options(MENU);
        let (rig, model) = (&mut Rig::registry("defaults.window=1s", &[]), &mut Model::default());
        rig.add("api", &options).unwrap();
        model.configure(rig.breaker().settings().clone());
        for number in 0..300 {
            let told = step(rig, model, random, seed as usize % 4);
            let states = [EventKind::Opened, EventKind::HalfOpened, EventKind::Closed];
            let kinds = rig.events.drain(..).map(|event| event.kind());
            let heard: Vec<_> = kinds.filter(|kind| states.contains(kind)).collect();
            changes += heard.len();

            let read = rig.snapshot();
            let found = (
                (read.state, read.retry_after, heard),
                [read.in_flight, read.consecutive_failures],
                [read.window_calls, read.window_failures, read.window_slow],
                [read.successes, read.failures, read.ignored, read.rejected],
            );
            let wait = model.refusal().filter(|why| why.0 == Reason::Open).and_then(|why| why.1);
            let counts = [model.count(|call| call.counted), model.run.len() as u64];
            let expected = ((model.state(), wait, told), counts, model.window(), model.totals);
            assert_eq!(found, expected, "seed {seed}, step {number}, from {options}");
        }
    }
    assert!(changes > 2_000, "only {changes} changes of state were tried");
}
