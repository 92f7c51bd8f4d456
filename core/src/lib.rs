//! The state machine behind libbreaker. Applications use the `libbreaker` crate; this one is for
//! bindings and for targets with no `std`.
//!
//! A [`Breaker`] is told the time, returns decisions and events as values, and calls nobody:
//!
//! ```
//! use libbreaker_core::options::{Layer, Unit, Value};
//! use libbreaker_core::{Breaker, Reason, Report, Turn};
//!
//! let mut options = Layer::default();
//! options.set("consecutive_failures", Value::Text("1"), Unit::Refused)?;
//! let turn = &mut Turn::new(0, None);
//! let mut breaker = Breaker::new("sensor", options, 7, turn)?;
//!
//! let permit = breaker.start(turn).unwrap();
//! breaker.settle(permit, Report::Failure { retry_after: None, retry: false }, turn);
//! assert_eq!(breaker.start(turn).unwrap_err().reason, Reason::Open);
//! # Ok::<(), libbreaker_core::ConfigError>(())
//! ```
#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

extern crate alloc;

mod adaptive;
mod audience;
mod breaker;
mod bucket;
mod bulkhead;
mod chance;
mod circuit;
mod event;
mod event_fields;
mod field;
pub mod fleet;
pub mod grpc;
mod hash;
mod histogram;
pub mod http;
#[doc(hidden)]
pub mod lane;
pub mod log_guard;
pub mod options;
pub mod prometheus;
pub mod protocol;
pub mod registry;
mod retry;
mod rules;
mod run;
mod snapshot;
mod summary;
pub mod time;
mod window;
mod word_enum;
mod words;

pub use audience::Heard;
pub use breaker::{
    Answer, Breaker, Broken, Call, Done, Effects, Lane, PAUSE_CHECK, Permit, Plan, Report, Step,
    StorageJob, StorageReply, Tally, Turn, pause_check,
};
pub use bulkhead::{BulkheadSnapshot, Bulkheads};
pub use chance::{Share, WHOLE};
pub use event::Event;
pub use field::{Field, Fields, Quoted};
pub use histogram::Histogram;
pub use options::ConfigError;
pub use snapshot::Snapshot;
pub use summary::{Rejection, Summary, injected_message, timeout_message};
pub use words::{EventKind, Form, Mode, Outcome, Reason, Rule, State, Status};
