//! Making, reading and controlling a breaker.

use alloc::{string::String, vec::Vec};

use libbreaker_core::{ConfigError, Heard, StorageJob, StorageReply, Tally};

use crate::out::{Slot, json, nanos, optional, refusal};
use crate::{Bridge, Setup, Shell};

impl<S: Shell> Bridge<S> {
    /// Makes a breaker with the given options, in `registry` unless that is negative.
    pub fn create(
        &mut self,
        name: String,
        registry: i32,
        flags: u32,
        now: f64,
        seed: f64,
    ) -> String {
        refusal((|| -> Result<(), ConfigError> {
            let setup = Setup {
                id: self.breakers.next_id(),
                options: self.take_layer()?,
                custom_state: flags & 1 != 0,
                storage: flags & 2 != 0,
                manual_clock: flags & 4 != 0,
                now: nanos(now),
                seed: seed as u64,
            };
            let registry = self.registries.get(registry as u32);
            let (breaker, released) = self.shell.create(&name, setup, registry)?;
            let id = self.breakers.insert(Some(breaker));
            self.out.count(Slot::Value, id.into());
            self.release(released);
            Ok(())
        })())
    }

    /// Gives up a breaker, and its number too if that may be reused.
    pub fn drop_breaker(&mut self, id: u32, reuse: bool) {
        if reuse {
            self.breakers.remove(id);
        } else if let Some(breaker) = self.breakers.get_mut(id) {
            *breaker = None;
        }
    }

    pub fn absorb(&mut self, id: u32, now: f64, generation: f64, admitted: f64, succeeded: f64) {
        let tally = tally(generation, admitted, succeeded);
        self.visit(id, now, &mut |breaker, _| breaker.absorb(tally));
    }

    pub fn listen(&mut self, id: u32, now: f64, heard: u32) {
        self.visit(id, now, &mut |breaker, _| breaker.listen(Heard(heard as u16)));
    }

    pub fn configure(&mut self, id: u32, now: f64) -> String {
        refusal(self.take_layer().and_then(|options| {
            let mut result = Ok(());
            self.visit_to(true, id, now, &mut |b, turn| result = b.configure(&options, turn));
            result
        }))
    }

    /// In the order of `Control` in `src/core.ts`.
    pub fn control(&mut self, id: u32, now: f64, action: u32, period: f64) {
        let mut state = 0;
        self.visit(id, now, &mut |breaker, turn| match action {
            0 => state = breaker.state(turn) as u64,
            1 => breaker.reset(turn),
            2 => breaker.trip(optional(period), turn),
            3 => breaker.record_fallback(turn),
            _ => breaker.end_overrun(turn),
        });
        self.out.count(Slot::Value, state);
    }

    pub fn observe(&mut self, id: u32, now: f64, opened: bool, refusing: bool) {
        self.visit(id, now, &mut |breaker, turn| breaker.observe(opened, refusing, turn));
    }

    /// The snapshot as JSON, or else the summary.
    pub fn report_on(&mut self, id: u32, now: f64, what: u32) -> String {
        let mut text = String::new();
        self.visit(id, now, &mut |breaker, turn| {
            text = match what {
                0 => json(&breaker.snapshot(turn).fields()),
                _ => breaker.summary(turn).text(breaker.name()),
            }
        });
        text
    }

    /// Leaves the job in `Step`, in the order of `Job` in `src/storage.ts`, and its time in `Value`.
    pub fn storage_job(&mut self, id: u32, now: f64, unix_ms: f64) {
        let mut job = None;
        self.visit(id, now, &mut |breaker, turn| job = breaker.storage_job(unix_ms as u64, turn));
        let (job, at) = match job {
            None => (0, 0),
            Some(StorageJob::Fail(at)) => (1, at),
            Some(StorageJob::Clear) => (2, 0),
            Some(StorageJob::Read(at)) => (3, at),
        };
        self.out.count(Slot::Step, job);
        self.out.count(Slot::Value, at);
    }

    /// `text` is the message if `reply` is not 0. After a read it is the failures and the last, with commas between.
    pub fn storage_reply(
        &mut self,
        id: u32,
        now: f64,
        unix_ms: f64,
        job: u32,
        reply: u32,
        text: String,
    ) {
        let job = match job {
            1 => StorageJob::Fail(0),
            2 => StorageJob::Clear,
            _ => StorageJob::Read(0),
        };
        let mut reply = Some(match job {
            _ if reply != 0 => StorageReply::Error(text),
            StorageJob::Read(_) => {
                let (mut failures, mut last) = (Vec::new(), None);
                for byte in text.bytes() {
                    match byte.checked_sub(b'0') {
                        Some(digit) => last = Some(last.unwrap_or(0) * 10 + u64::from(digit)),
                        None => failures.extend(last.take()),
                    }
                }
                StorageReply::Read { failures, last }
            }
            _ => StorageReply::Written,
        });
        self.visit(id, now, &mut |breaker, turn| {
            if let Some(reply) = reply.take() {
                breaker.storage_reply(job, reply, unix_ms as u64, turn);
            }
        });
    }
}

pub fn tally(generation: f64, admitted: f64, succeeded: f64) -> Tally {
    Tally { generation: generation as u64, admitted: admitted as u64, succeeded: succeeded as u64 }
}
