//! A simulated host: it runs many overlapping whole calls, wakes and times them as a real one would,
//! and may keep a fast lane.

use libbreaker_core::options::Key;
use libbreaker_core::time::Nanos;
use libbreaker_core::{Answer, Breaker, Done, Permit, Plan, Report, Status, Step};

use crate::harness::*;
use crate::own_lane::Lane;

/// One call that a user makes.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub arrives: Nanos,
    pub breaker: usize,
    pub plan: Plan<'static>,
    /// How long each attempt takes and how it ends, over and over.
    pub attempts: Vec<(Nanos, Report)>,
    /// When the caller cancels.
    pub cancels: Option<Nanos>,
    /// How the host reports a timeout, unless the target cannot be interrupted.
    pub interrupt: Option<Report>,
}

impl Job {
    pub fn new(arrives: Nanos, takes: Nanos, report: Report) -> Self {
        Self { arrives, attempts: vec![(takes, report)], ..Self::default() }
    }

    /// Calls of every sort, with spells of good and of bad health.
    pub fn random(random: &mut Random, count: usize, breakers: usize) -> Vec<Self> {
        let (mut arrives, mut health) = (0, 7);
        let job = |_| {
            arrives += random.pick(&[0, 0, 1, 5, 10, 20, 50, 150]) * MS;
            if random.one_in(25) {
                health = random.pick(&[0, 4, 7, 8]);
            }
            let attempt = |_| {
                let bad = random.pick(&[FAIL, FAIL, FAIL, asking(30), Report::Ignored]);
                let report = if random.below(8) < health { OK } else { bad };
                (random.pick(&[0, 1, 5, 20, 50, 100, 400]) * MS, report)
            };
            let attempts = (0..3).map(attempt).collect();
            let (fallback, impatient) = (random.one_in(2), random.one_in(5));
            let timeout = random.one_in(12).then(|| random.pick(&[0, 20 * MS, NEVER]));
            Self {
                arrives,
                breaker: random.below(breakers),
                plan: Plan { timeout, fallback, impatient, ..Plan::default() },
                attempts,
                cancels: random.one_in(6).then(|| arrives + random.pick(&[0, 10, 60, 200]) * MS),
                interrupt: random.pick(&[None, Some(TIME_OUT), Some(RUN_ON)]),
            }
        };
        (0..count).map(job).collect()
    }
}

/// A job that has arrived and is not over.
pub struct Active {
    pub number: usize,
    job: Job,
    progress: Progress,
    /// When its latest attempt started.
    pub started: Nanos,
    /// That attempt started before a fork.
    pub inherited: bool,
}

enum Progress {
    OnLane { permit: Permit, allowance: Nanos },
    Driven(Box<Task>),
}

impl Active {
    pub fn task(&self) -> Option<&Task> {
        let Progress::Driven(task) = &self.progress else { return None };
        Some(task)
    }

    /// When it next needs the host, and what is then to be reported.
    fn next(&self, now: Nanos) -> (Nanos, Option<Report>) {
        let (step, attempt) = match &self.progress {
            Progress::Driven(task) if task.woken() && task.fate() == "waits" => return (now, None),
            Progress::Driven(task) => (task.step, task.call.attempts().max(1) as usize - 1),
            Progress::OnLane { allowance, .. } => {
                (Step::Run { until: self.started.saturating_add(*allowance) }, 0)
            }
        };
        let (takes, report) = self.job.attempts[attempt % self.job.attempts.len()];
        let (ends, interrupt) = (self.started + takes, self.job.interrupt);
        let next = match step {
            Step::Run { until } if until <= ends && interrupt.is_some() => (until, interrupt),
            Step::Run { .. } => (ends, Some(report)),
            Step::Wait { until, .. } => (until, None),
            Step::Done(_) => unreachable!(),
        };
        self.job.cancels.filter(|at| *at < next.0).map_or(next, |at| (at, Some(CANCEL)))
    }
}

#[derive(Default)]
pub struct Host {
    pub rig: Rig,
    pub active: Vec<Active>,
    /// When each target that runs on gives up its slot, and in which breaker.
    pub overruns: Vec<(Nanos, usize)>,
    /// Whether to keep a lane. For one breaker only.
    pub fast: bool,
    lane: Lane,
    /// How many successes the lane has counted, and how many calls it has refused.
    pub sped: usize,
    pub refused: usize,
    /// Each attempt's job and start.
    pub starts: Vec<(usize, Nanos)>,
    /// All that each caller saw, and when.
    pub endings: Vec<String>,
    arrived: usize,
}

impl Host {
    pub fn new(rig: Rig) -> Self {
        Self { rig, ..Self::default() }
    }

    /// Hands in the tally, and reads the lane again afterwards.
    pub fn visit<R>(&mut self, action: impl FnOnce(&mut Rig) -> R) -> R {
        std::mem::take(&mut self.lane).hand_in(self.rig.breaker());
        let result = action(&mut self.rig);
        if self.fast {
            self.lane = Lane::read(self.rig.breaker());
        }
        result
    }

    /// Runs the jobs to their end, calling `between` before each arrives.
    pub fn run(&mut self, jobs: &[Job], mut between: impl FnMut(&mut Self)) {
        for job in jobs {
            self.run_until(job.arrives);
            self.rig.now = job.arrives;
            between(self);
            self.run_until(job.arrives);
            self.arrive(job.clone());
        }
        self.run_until(NEVER - 1);
        assert!(self.active.is_empty(), "job {} waits for ever", self.active[0].number);
    }

    fn run_until(&mut self, limit: Nanos) {
        loop {
            let calls = self.active.iter().map(|active| active.next(self.rig.now));
            let due = calls.chain(self.overruns.iter().map(|(at, _)| (*at, None))).enumerate();
            let first = due.filter(|(_, (at, _))| *at <= limit).min_by_key(|(_, (at, _))| *at);
            let Some((index, (at, report))) = first else { return };
            self.rig.now = self.rig.now.max(at);
            if let Some(index) = index.checked_sub(self.active.len()) {
                let (_, breaker) = self.overruns.remove(index);
                self.visit(|rig| rig.on(breaker).visit(Breaker::end_overrun));
            } else {
                self.advance(index, report);
            }
        }
    }

    fn arrive(&mut self, job: Job) {
        let (number, started) = (self.arrived, self.rig.now);
        self.arrived += 1;
        let (plain, Plan { fallback, .. }) = (job.plan.timeout.is_none(), job.plan);
        if let Some(rejection) = plain.then(|| self.lane.refuse(started, fallback)).flatten() {
            self.refused += 1;
            let done = Done { status: Status::Rejected, answer: Answer::Rejection, fallback };
            let allowed = self.rig.breaker().settings();
            let allowed =
                [Key::Timeout, Key::Deadline].iter().filter_map(|it| allowed.get(*it)).min();
            let details = (done, 0, allowed, Some(rejection));
            return self.endings.push(format!("{number} at {started}: open after 0 {details:?}"));
        }
        let progress = match plain.then(|| self.lane.enter(started)).flatten() {
            Some((permit, allowance)) => Progress::OnLane { permit, allowance },
            None => Progress::Driven(self.visit(|rig| rig.on(job.breaker).begin(job.plan)).into()),
        };
        self.active.push(Active { number, job, progress, started, inherited: false });
        self.follow(self.active.len() - 1);
    }

    /// Reports on an active call, or resumes it.
    pub fn advance(&mut self, index: usize, report: Option<Report>) {
        let (mut active, now) = (self.active.remove(index), self.rig.now);
        if let Progress::OnLane { permit, allowance } = active.progress {
            if report == Some(OK) && self.lane.leave(permit, allowance, now, &mut self.rig.events) {
                self.sped += 1;
                return self.endings.push(format!("{} at {now}: ok after 1", active.number));
            }
            let plan = active.job.plan;
            let call =
                self.visit(|rig| rig.visit(|b, turn| b.adopt(permit, allowance, plan, turn)));
            active.progress = Progress::Driven(Task::new(0, call, Step::Run { until: 0 }).into());
        }
        let Progress::Driven(task) = &mut active.progress else { unreachable!() };
        match report {
            Some(report) => self.visit(|rig| rig.report(task, report)),
            None => self.visit(|rig| rig.resume(task)),
        };
        self.overruns.extend(task.call.take_overrun().map(|until| (until, task.breaker)));
        self.active.insert(index, active);
        self.follow(index);
    }

    /// Notes an attempt that has just started, or a call that has just ended.
    fn follow(&mut self, index: usize) {
        let (active, now) = (&mut self.active[index], self.rig.now);
        match active.task().map(|task| (task.step, task.fate(), &task.call)) {
            Some((Step::Wait { .. }, ..)) => {}
            Some((Step::Done(done), fate, call)) => {
                let mut ending =
                    format!("{} at {now}: {fate} after {}", active.number, call.attempts());
                if fate != "ok" {
                    ending +=
                        &format!(" {:?}", (done, call.elapsed(), call.allowed(), call.rejection()));
                }
                self.endings.push(ending);
                self.active.remove(index);
            }
            _ => {
                (active.started, active.inherited) = (now, false);
                self.starts.push((active.number, now));
            }
        }
    }
}
