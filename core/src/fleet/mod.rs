//! The rules by which breakers of one name act together, apart from all I/O.
//!
//! The store knows none of them. For each name it keeps one record, which changes only by
//! compare-and-swap, and the latest report of each process. A breaker makes a [`Request`] when it
//! has reason to, and is given the [`Reply`] or a [`Fault`]. docs/fleet.md describes the format.

mod exchange;
mod facts;
mod follow;
mod lease;
mod log;
mod member;
mod operator;
mod overrides;
mod pool;
mod record;

/// What `libbreaker-host` needs beyond the exchange below. It may change in any release.
#[doc(hidden)]
pub mod full {
    pub use super::facts::{Cause, Change, Entry, FullReply, FullRequest, Origin, Override};
    pub use super::operator::{Shared, Vote, check_overrides, epoch_of, is_older_member, order};
}

use alloc::{string::String, vec::Vec};

pub(crate) use member::Member;

/// A time on the store's clock, or a length of time, in microseconds.
pub type Micros = u64;

/// One breaker's part of an exchange, which the store carries out as one step, in this order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// The identity of this breaker in this process.
    pub member: u64,
    /// The report is kept, and others are read, only if the record starts with this number. A
    /// missing record counts as 0.
    pub epoch: u64,
    /// This member's counts, and for how long to keep them.
    pub report: Option<(String, Micros)>,
    /// Whether to send back every report.
    pub read: bool,
    /// The record as last seen; empty for none.
    pub expected: String,
    /// What to put in its place if it is still that, and for how long to keep it. A new epoch
    /// drops all reports, and any change is announced to the other members.
    pub proposal: Option<(String, Micros)>,
}

/// The store's answer to a [`Request`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// The store's time.
    pub now: Micros,
    /// The record, after any swap.
    pub record: String,
    /// Whether the proposal was taken.
    pub swapped: bool,
    /// Each report, led by when it was stored and when it expires.
    pub reports: Vec<String>,
    /// The store removed something of ours that we cannot have written.
    pub garbage: bool,
}

/// Why a [`Request`] has no reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// For the `store_error` event.
    pub message: String,
    /// There was only silence, so the store may be well and the request may have arrived.
    pub timed_out: bool,
}

/// The store's scripts count in doubles, so any larger number is garbage.
const LARGEST: u64 = 1 << 53;

/// The numbers of a record or report.
fn numbers(text: &str) -> Option<Vec<u64>> {
    text.split(' ').map(|word| word.parse().ok().filter(|number| *number < LARGEST)).collect()
}

fn spell(numbers: impl IntoIterator<Item = u64>) -> String {
    let words: Vec<String> = numbers.into_iter().map(|number| alloc::format!("{number}")).collect();
    words.join(" ")
}

fn micros(length: crate::time::Nanos) -> Micros {
    length / 1000
}
