//! Permits and whole calls.

use alloc::string::String;

use libbreaker_core::time::NEVER;
use libbreaker_core::{
    Breaker, Call, Permit, Plan, Rejection, Report, Step, Turn, timeout_message,
};

use crate::breakers::tally;
use crate::out::{Slot, nanos, optional};
use crate::{Bridge, Shell};

impl<S: Shell> Bridge<S> {
    /// Leaves the parts of a permit in `Value`, `Started` and `Tag`, or else 1 in `Step` and a rejection.
    pub fn start(&mut self, id: u32, now: f64) {
        let mut started = None;
        self.visit(id, now, &mut |breaker, turn| started = Some(breaker.start(turn)));
        let Some(started) = started else { return };
        self.out.flag(Slot::Step, started.is_err());
        self.out.flag(Slot::Tracked, started.is_ok_and(|permit| permit.ticket().is_some()));
        match started.map(Permit::to_parts) {
            Ok([ticket, started, tag]) => {
                self.out.count(Slot::Value, ticket);
                self.out.time(Slot::Started, Some(started));
                self.out.count(Slot::Tag, tag);
            }
            Err(rejection) => self.reject(rejection),
        }
    }

    pub fn settle(
        &mut self,
        id: u32,
        now: f64,
        report: u32,
        asked: f64,
        ticket: f64,
        started: f64,
        tag: f64,
    ) {
        let permit = Permit::from_parts([ticket as u64, nanos(started), tag as u64]);
        self.visit(id, now, &mut |b, turn| b.settle(permit, to_report(report, asked), turn));
    }

    /// Starts a call, whose command is the given text if there is one.
    pub fn begin(&mut self, id: u32, now: f64, plan: u32, timeout: f64) {
        let command = self.given.pop();
        let plan =
            Plan { timeout: optional(timeout), command: command.as_deref(), ..to_plan(plan) };
        self.open(id, now, &mut |breaker, turn| breaker.begin(plan, turn));
    }

    /// Takes a call off the lane. It also does the `absorb` before and, unless `report` is negative, the `report`
    /// after, since every failing call needs all three and crossing the boundary costs more than they do.
    pub fn adopt(
        &mut self,
        id: u32,
        now: f64,
        generation: f64,
        admitted: f64,
        succeeded: f64,
        began: f64,
        allowance: f64,
        ticket: f64,
        successes: f64,
        plan: u32,
        report: i32,
        asked: f64,
    ) {
        let (began, allowance) = (nanos(began), nanos(allowance));
        let permit = Permit::on_lane(ticket as u64, successes as u64 as u32, Some(began));
        self.open(id, now, &mut |breaker, turn| {
            breaker.absorb(tally(generation, admitted, succeeded));
            let mut call = breaker.adopt(permit, allowance, to_plan(plan), turn);
            let step = match u32::try_from(report) {
                Ok(report) => breaker.report(&mut call, to_report(report, asked), turn),
                Err(_) => Step::Run { until: began.saturating_add(allowance) },
            };
            (call, step)
        });
    }

    pub fn resume(&mut self, call: u32, now: f64) {
        let waker = self.shell.waker(call);
        self.advance(call, now, &mut |breaker, call, turn| breaker.resume(call, &waker, turn));
    }

    pub fn report(&mut self, call: u32, now: f64, report: u32, asked: f64) {
        let report = to_report(report, asked);
        self.advance(call, now, &mut |breaker, call, turn| breaker.report(call, report, turn));
    }

    /// In the order of `Text` in `src/core.ts`. The first two are about the latest rejection.
    pub fn text(&mut self, id: u32, what: u32, allowed: f64) -> String {
        self.read(id, &mut |breaker| match (what, &self.rejection) {
            (0, Some(rejection)) => rejection.message(breaker.name()),
            (1, Some(rejection)) => rejection.summary.text(breaker.name()),
            (2, _) => timeout_message(breaker.name(), nanos(allowed)),
            _ => breaker.settings().bulkhead().unwrap_or_default().into(),
        })
    }

    fn open(
        &mut self,
        id: u32,
        now: f64,
        action: &mut dyn FnMut(&mut Breaker, &mut Turn) -> (Call, Step),
    ) {
        let mut opened = None;
        self.visit(id, now, &mut |breaker, turn| opened = Some(action(breaker, turn)));
        if let Some((call, step)) = opened {
            let number = self.calls.insert((id, call));
            self.tell(number, call, step);
        }
    }

    fn advance(
        &mut self,
        number: u32,
        now: f64,
        action: &mut dyn FnMut(&mut Breaker, &mut Call, &mut Turn) -> Step,
    ) {
        let Some(&(id, mut call)) = self.calls.get(number) else { return };
        let mut step = Step::Wait { until: NEVER, delay: false };
        self.visit(id, now, &mut |breaker, turn| step = action(breaker, &mut call, turn));
        self.tell(number, call, step);
    }

    /// Says what the call does next. Its number is free once it is done.
    fn tell(&mut self, number: u32, mut call: Call, step: Step) {
        let out = &mut self.out;
        out.count(Slot::Value, number.into());
        out.count(Slot::Attempts, call.attempts().into());
        out.flag(Slot::MayRetry, call.may_retry());
        out.time(Slot::Allowed, call.allowed());
        out.flag(Slot::Tracked, call.permit().is_some_and(|permit| permit.ticket().is_some()));
        out.time(Slot::Overrun, call.take_overrun());
        match step {
            Step::Run { until } | Step::Wait { until, .. } => {
                out.flag(Slot::Step, matches!(step, Step::Wait { .. }));
                out.time(Slot::Until, Some(until));
                if let Some((_, kept)) = self.calls.get_mut(number) {
                    *kept = call;
                }
            }
            Step::Done(done) => {
                out.count(Slot::Step, 2);
                out.count(Slot::Status, done.status as u64);
                out.count(Slot::Answer, done.answer as u64);
                out.flag(Slot::Fallback, done.fallback);
                out.time(Slot::Elapsed, Some(call.elapsed()));
                self.calls.remove(number);
                if let Some(rejection) = call.rejection() {
                    self.reject(rejection);
                }
            }
        }
    }

    fn reject(&mut self, rejection: Rejection) {
        self.out.count(Slot::Reason, rejection.reason as u64);
        self.out.time(Slot::RetryAfter, rejection.retry_after);
        self.rejection = Some(rejection);
    }
}

/// From the bits of `Plan` in `src/core.ts`.
fn to_plan(bits: u32) -> Plan<'static> {
    Plan {
        fallback: bits & 1 != 0,
        returning: bits & 2 != 0,
        impatient: bits & 4 != 0,
        ..Plan::default()
    }
}

/// From `Report` in `src/core.ts`, whose lowest bit says "retry", or of a cancellation "timed out".
fn to_report(report: u32, asked: f64) -> Report {
    let flag = report & 1 != 0;
    match report >> 1 {
        0 => Report::Success,
        1 => Report::Failure { retry_after: optional(asked), retry: flag },
        2 => Report::Ignored,
        3 => Report::TimedOut { retry: flag, runs_on: true },
        _ => Report::Cancelled { timed_out: flag },
    }
}
