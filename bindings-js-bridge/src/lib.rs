//! What JavaScript calls, written once for both engines.
//!
//! No object crosses the boundary. Breakers, registries, calls and guards are numbers; times are milliseconds;
//! results are left in [`Bridge::out`]; what is rare or irregular travels as JSON. A function that can refuse its
//! input returns the message of the `ConfigError`, or else an empty string. `src/core.ts` is the other side of this.
#![no_std]
#![forbid(unsafe_code)]
#![expect(clippy::too_many_arguments, reason = "only numbers cross the boundary")]

extern crate alloc;

mod breakers;
mod calls;
mod given;
mod helpers;
mod out;
mod registries;
mod shell;
mod slab;

use alloc::{string::String, vec::Vec};

pub use libbreaker_core as core;
use libbreaker_core::log_guard::LogGuard;
use libbreaker_core::{Breaker, Call, Event, Field, Rejection, Turn};
pub use out::{Out, refusal};
use out::{Slot, json_list, nanos};
pub use shell::{Found, Letter, Setup, Shell};
use slab::Slab;

/// Everything that one JavaScript realm has made.
pub struct Bridge<S: Shell> {
    pub shell: S,
    /// Results, by position. The engine shows this to JavaScript as a `Float64Array`.
    pub out: Out,
    /// `None` is a breaker that has been given up, and whose number JavaScript has yet to return.
    breakers: Slab<Option<S::Breaker>>,
    registries: Slab<S::Registry>,
    guards: Slab<LogGuard>,
    /// With the numbers of their breakers.
    calls: Slab<(u32, Call)>,
    given: Vec<String>,
    events: Vec<Event>,
    rejection: Option<Rejection>,
    /// The breakers that a registry has just let go of.
    released: Vec<u32>,
}

impl<S: Shell> Bridge<S> {
    pub fn new(shell: S) -> Self {
        Self {
            shell,
            out: Out::default(),
            breakers: Slab::default(),
            registries: Slab::default(),
            guards: Slab::default(),
            calls: Slab::default(),
            given: Vec::new(),
            events: Vec::new(),
            rejection: None,
            released: Vec::new(),
        }
    }

    /// Runs `action` on a breaker, and publishes its lane and what else is to be done.
    fn visit(&mut self, id: u32, now: f64, action: &mut dyn FnMut(&mut Breaker, &mut Turn)) {
        self.visit_to(false, id, now, action);
    }

    fn visit_to(
        &mut self,
        configure: bool,
        id: u32,
        now: f64,
        action: &mut dyn FnMut(&mut Breaker, &mut Turn),
    ) {
        let Some(Some(breaker)) = self.breakers.get(id) else { return };
        let out = &mut self.out;
        let mut effects = S::visit(breaker, nanos(now), configure, &mut |breaker, turn| {
            action(breaker, turn);
            out.lane(breaker.lane());
            out.flag(Slot::Shared, breaker.shares_bulkhead());
        });
        self.events.append(&mut effects.events);
        out.count(Slot::Judged, effects.judged.map_or(0, |outcome| outcome as u64 + 1));
        out.flag(Slot::Events, !self.events.is_empty());
        out.flag(Slot::Mail, self.shell.has_mail());
    }

    /// Reads a breaker without moving its clock.
    fn read(&self, id: u32, action: &mut dyn FnMut(&Breaker) -> String) -> String {
        let mut text = String::new();
        if let Some(Some(breaker)) = self.breakers.get(id) {
            S::visit(breaker, 0, false, &mut |breaker, _| text = action(breaker));
        }
        text
    }

    /// Takes the events of the visits to breaker `id`, as JSON.
    pub fn events(&mut self, id: u32) -> String {
        let events = ::core::mem::take(&mut self.events);
        self.read(id, &mut |breaker| json_events(&events, breaker.name()))
    }

    /// Takes what concerns other calls and breakers than the one visited, as JSON: `[call]` is to be woken, and
    /// `[breaker, events]` has changed.
    pub fn mail(&mut self) -> String {
        let letters = self.shell.take_mail();
        json_list(letters.len(), &mut |index| match &letters[index] {
            Letter::Wake(call) => alloc::format!("[{}]", u64::from(*call)),
            Letter::Changed(id, events) => {
                let events = self.read(*id, &mut |breaker| json_events(events, breaker.name()));
                let events = if events.is_empty() { "[]" } else { &events };
                alloc::format!("[{},{events}]", u64::from(*id))
            }
        })
    }
}

fn json_events(events: &[Event], name: &str) -> String {
    json_list(events.len(), &mut |index| {
        let mut fields = events[index].fields();
        if let Event::Rejected { rejection, .. } = &events[index] {
            let texts = [rejection.message(name), rejection.summary.text(name)];
            fields.extend(["message", "summary"].into_iter().zip(texts.map(Field::Text)));
        }
        out::json(&fields)
    })
}

/// Hands the signature of every function of [`Bridge`] to the macro `$export`.
#[macro_export]
macro_rules! exports {
    ($export:ident) => {
        $export! {
            events(id: u32) -> String;
            mail() -> String;
            give(text: String);
            parse(what: u32, key: String) -> String;

            create(name: String, registry: i32, flags: u32, now: f64, seed: f64) -> String;
            drop_breaker(id: u32, reuse: bool);
            absorb(id: u32, now: f64, generation: f64, admitted: f64, succeeded: f64);
            listen(id: u32, now: f64, heard: u32);
            configure(id: u32, now: f64) -> String;
            control(id: u32, now: f64, action: u32, period: f64);
            observe(id: u32, now: f64, opened: bool, refusing: bool);
            report_on(id: u32, now: f64, what: u32) -> String;
            storage_job(id: u32, now: f64, unix_ms: f64);
            storage_reply(id: u32, now: f64, unix_ms: f64, job: u32, reply: u32, text: String);

            start(id: u32, now: f64);
            settle(id: u32, now: f64, report: u32, asked: f64, ticket: f64, started: f64, tag: f64);
            begin(id: u32, now: f64, plan: u32, timeout: f64);
            adopt(
                id: u32, now: f64, generation: f64, admitted: f64, succeeded: f64,
                began: f64, allowance: f64, ticket: f64, successes: f64, plan: u32, report: i32, asked: f64
            );
            resume(call: u32, now: f64);
            report(call: u32, now: f64, report: u32, asked: f64);
            text(id: u32, what: u32, allowed: f64) -> String;

            create_registry() -> String;
            configure_registry(registry: u32) -> String;
            drop_registry(registry: u32);
            clear(registry: u32);
            touch(registry: u32, name: String);
            released() -> String;
            members(registry: u32, all: bool) -> String;
            bulkheads(registry: u32) -> String;
            prometheus(registry: u32) -> String;

            create_guard(types: i32) -> String;
            drop_guard(guard: u32);
            guard_admit(guard: u32, now: f64, unix_ms: f64, name: String) -> f64;
            guard_snapshot(guard: u32, now: f64) -> String;
            http_is_failure(status: u32) -> bool;
            http_retry_after(header: String, unix_ms: f64) -> f64;
            http_may_retry(method: String, has_key: bool, can_resend: bool) -> bool;
            http_breaker_name(url: String) -> String;
        }
    };
}
