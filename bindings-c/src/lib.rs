//! The C ABI. Doc comments on what is exported address a C reader, as they become `breaker.h`.
#![allow(non_camel_case_types, reason = "these are the names in C")]
#![allow(clippy::missing_safety_doc, reason = "the top of breaker.h gives the rules for all")]
#![warn(clippy::undocumented_unsafe_blocks)]

// These export no function.
mod convert;
mod engine;
mod event;
mod interpreter;
mod watcher;

// In the order of the header. The blank lines keep rustfmt from sorting them.
mod status;

mod constants;
mod words;

mod result;

mod options;

mod breaker;
mod execute;
mod permit;
mod reading;
mod snapshot;

mod subscription;

mod registry;

mod error_type;

mod rules;

mod log_guard;

mod clock;

mod call;

mod lane;
mod storage;

mod binding;
mod input;
mod output;
mod protocol_constants;
mod task;
