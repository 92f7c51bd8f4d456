//! What JavaScript calls, written once for both engines.
//!
//! No object crosses the boundary. Breakers, registries, tasks and guards are numbers, and times are
//! milliseconds. What a call needs travels in a [`Buffer`] that both sides share, and only snapshots
//! are JSON. A function that can refuse its input returns the message of the `ConfigError`, or else
//! an empty string. schema/javascript.toml lists the functions and the buffer's layout.
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod breakers;
mod buffer;
mod given;
mod helpers;
mod interface;
mod json;
mod records;
mod registries;
mod shell;
mod tasks;

use alloc::{string::String, vec::Vec};

pub use buffer::Buffer;
pub use interface::*;
pub use libbreaker_core as core;
use libbreaker_core::ConfigError;
use libbreaker_core::log_guard::LogGuard;
pub use shell::{Created, Setup, Shell};
use slab::Slab;

/// Everything that one JavaScript realm has made.
pub struct Bridge<S: Shell> {
    pub shell: S,
    buffer: Buffer,
    /// `None` is a breaker that has been given up, and whose number JavaScript has yet to return.
    breakers: Slab<Option<S::Breaker>>,
    registries: Slab<S::Registry>,
    guards: Slab<LogGuard>,
    /// JavaScript picks the numbers of these, so that it needs no further call to free one.
    tasks: Vec<tasks::Entry>,
    given: Vec<(Given, String)>,
    given_times: Vec<u64>,
    listed: Vec<u32>,
    last_text: String,
}

impl<S: Shell> Bridge<S> {
    pub fn new(shell: S, buffer: Buffer) -> Self {
        Self {
            shell,
            buffer,
            breakers: Slab::new(),
            registries: Slab::new(),
            guards: Slab::new(),
            tasks: Vec::new(),
            given: Vec::new(),
            given_times: Vec::new(),
            listed: Vec::new(),
            last_text: String::new(),
        }
    }

    /// Keeps numbers for [`Self::listed`], and gives how many they are.
    pub fn list(&mut self, numbers: Vec<u32>) -> u32 {
        self.listed = numbers;
        self.listed.len() as u32
    }

    /// One of the numbers that were listed last.
    pub fn listed(&mut self, index: u32) -> u32 {
        self.listed.get(index as usize).copied().unwrap_or(0)
    }
}

/// The message of an error, or else an empty string.
pub fn refusal(result: Result<(), ConfigError>) -> String {
    result.err().map(|error| error.message().into()).unwrap_or_default()
}
