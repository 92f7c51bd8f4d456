//! Results on their way to JavaScript.

use alloc::string::{String, ToString};

use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{ConfigError, Field, Fields, Lane};

/// The positions in [`Out`], in the order of `Slot` in `src/core.ts`.
#[derive(Clone, Copy)]
pub enum Slot {
    // After every visit.
    Events,
    Mail,
    Shared,
    Judged,
    Generation,
    FirstTicket,
    NextTicket,
    Successes,
    LaneUntil,
    Allowance,
    // The answer of the function that was called.
    Value,
    Released,
    Step,
    Until,
    Attempts,
    MayRetry,
    Allowed,
    Tracked,
    Overrun,
    Status,
    Answer,
    Fallback,
    Elapsed,
    Reason,
    RetryAfter,
    Started,
    Tag,
}

#[derive(Default)]
pub struct Out(pub [f64; Out::LENGTH]);

impl Out {
    pub const LENGTH: usize = Slot::Tag as usize + 1;

    pub(crate) fn count(&mut self, slot: Slot, count: u64) {
        self.0[slot as usize] = count as f64;
    }

    pub(crate) fn flag(&mut self, slot: Slot, flag: bool) {
        self.count(slot, flag.into());
    }

    /// None is -1.
    pub(crate) fn time(&mut self, slot: Slot, time: Option<Nanos>) {
        self.0[slot as usize] = time.map_or(-1.0, millis);
    }

    pub(crate) fn lane(&mut self, lane: Option<Lane>) {
        self.time(Slot::LaneUntil, lane.map(|lane| lane.until));
        let Some(lane) = lane else { return };
        self.count(Slot::Generation, lane.generation);
        self.count(Slot::FirstTicket, lane.first_ticket);
        self.count(Slot::NextTicket, lane.next_ticket);
        self.count(Slot::Successes, lane.successes.into());
        self.time(Slot::Allowance, Some(lane.allowance));
    }
}

// Times cross in whole microseconds, which a double holds exactly for centuries. They are rounded up on the way out,
// so that a time which JavaScript has waited for has also come for the core.

pub fn nanos(millis: f64) -> Nanos {
    ((millis * 1000.0 + 0.5) as u64).saturating_mul(1000)
}

pub fn millis(time: Nanos) -> f64 {
    if time == NEVER { f64::INFINITY } else { time.div_ceil(1000) as f64 / 1000.0 }
}

/// A time that is absent if negative.
pub fn optional(millis: f64) -> Option<Nanos> {
    (millis >= 0.0).then(|| nanos(millis))
}

/// An object whose keys are in JavaScript's casing.
pub fn json(fields: &Fields) -> String {
    let mut json = String::with_capacity(128);
    for (key, field) in fields {
        json += if json.is_empty() { "{\"" } else { ",\"" };
        let mut upper = false;
        for letter in key.bytes() {
            if letter != b'_' {
                json.push(char::from(if upper { letter.to_ascii_uppercase() } else { letter }));
            }
            upper = letter == b'_';
        }
        json += "\":";
        match field {
            Field::Table(inner) => json += &self::json(inner),
            _ => field.write_json(&mut json),
        }
    }
    json + "}"
}

pub fn json_list(length: usize, item: &mut dyn FnMut(usize) -> String) -> String {
    let mut json = String::from("[");
    for index in 0..length {
        json += if index == 0 { "" } else { "," };
        json += &item(index);
    }
    json + "]"
}

pub fn json_ids(ids: &[u32]) -> String {
    json_list(ids.len(), &mut |index| u64::from(ids[index]).to_string())
}

pub fn refusal(result: Result<(), ConfigError>) -> String {
    result.err().map(|error| error.message().into()).unwrap_or_default()
}
