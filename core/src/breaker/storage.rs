//! Custom storage: failures kept wherever the user likes, in Unix milliseconds. The breaker hands
//! out one job at a time, so that a slow storage sees them in order and no call waits behind one.

use alloc::{boxed::Box, collections::VecDeque, string::String, vec::Vec};

use super::{Backing, Breaker, Turn};
use crate::event::Event;
use crate::options::{ConfigError, Key, OFF, Settings};
use crate::time::{MILLISECOND, Nanos};
use crate::words::Rule;

/// Failures that may wait for a storage that hangs. Older ones are dropped.
const BACKLOG: usize = 100_000;

/// The largest `failure_count` with a storage. Each host's storage in memory keeps this many.
const MOST_COUNTED: u64 = 100_000;

/// What to ask of the user's storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageJob {
    /// `fail(at)`.
    Fail(u64),
    /// `clear()`.
    Clear,
    /// `allSince(at)`, then `lastFailureTime()`.
    Read(u64),
}

/// How a [`StorageJob`] ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StorageReply {
    /// The failure is stored, or the storage cleared.
    Written,
    /// What a read found.
    Read {
        /// `allSince(at)`, in any order.
        failures: Vec<u64>,
        /// `lastFailureTime()`.
        last: Option<u64>,
    },
    /// The storage failed, with this message.
    Error(String),
}

#[derive(Debug, Default)]
pub(super) struct Storage {
    clear: bool,
    failures: VecDeque<Nanos>,
    next_read: Nanos,
    busy: bool,
    /// The time of the last failure and how many have it, as of the last read. A read that shows
    /// the same changes nothing.
    last: Option<(u64, usize)>,
}

impl Storage {
    pub fn check(settings: &Settings) -> Result<(), ConfigError> {
        if settings[Key::FailureCount] == OFF || settings[Key::Window] == OFF {
            return Err(ConfigError::new("storage needs failure_count, and a window of time"));
        }
        if settings[Key::FailureCount] > MOST_COUNTED {
            return Err(ConfigError::new("with storage, failure_count must be 100000 or less"));
        }
        Ok(())
    }

    pub fn note_failure(&mut self, now: Nanos) {
        if self.failures.len() == BACKLOG {
            self.failures.pop_front();
        }
        self.failures.push_back(now);
        self.next_read = 0;
    }

    pub fn note_closed(&mut self) {
        self.failures.clear();
        self.clear = true;
    }

    pub fn after_fork(&mut self) {
        *self = Self { last: self.last, ..Self::default() };
    }
}

impl Breaker {
    /// Keeps this breaker's failures in a custom storage too. For a new breaker.
    pub fn use_storage(&mut self) -> Result<(), ConfigError> {
        self.back(Backing::Storage(Box::default()))?;
        Storage::check(&self.settings)
    }

    /// The next job, unless there is none or the last has not been answered. A host does all jobs
    /// when it creates the breaker, before it admits or reads, and after it settles or resets.
    pub fn storage_job(&mut self, unix_ms: u64, turn: &Turn) -> Option<StorageJob> {
        let now = self.tick(turn);
        let Backing::Storage(storage) = &mut self.backing else { return None };
        let job = if storage.busy {
            return None;
        } else if core::mem::take(&mut storage.clear) {
            StorageJob::Clear
        } else if let Some(at) = storage.failures.pop_front() {
            StorageJob::Fail(unix_ms.saturating_sub((now - at) / MILLISECOND))
        } else if now >= storage.next_read {
            let reach = self.settings[Key::OpenFor] + self.settings[Key::Window];
            StorageJob::Read(unix_ms.saturating_sub(reach / MILLISECOND))
        } else {
            return None;
        };
        storage.busy = true;
        Some(job)
    }

    /// Answers `job`. Each job must be answered, once.
    pub fn storage_reply(
        &mut self,
        job: StorageJob,
        reply: StorageReply,
        unix_ms: u64,
        turn: &mut Turn,
    ) {
        let now = self.tick(turn);
        let Backing::Storage(storage) = &mut self.backing else { return };
        storage.busy = false;
        // A read that our own writes have overtaken is out of date.
        let current = !storage.clear && storage.failures.is_empty();
        if matches!(job, StorageJob::Read(_)) && current {
            storage.next_read = now.saturating_add(self.settings[Key::SyncInterval]);
        }
        match reply {
            StorageReply::Error(message) => self.emit(turn, Event::StoreError { message }),
            StorageReply::Written if job == StorageJob::Clear => storage.last = None,
            StorageReply::Read { failures, last } if current => {
                let last =
                    last.map(|last| (last, failures.iter().filter(|at| **at == last).count()));
                match (core::mem::replace(&mut storage.last, last), last) {
                    (known, Some((time, count)))
                        if known.is_none_or(|known| known.0 != time || known.1 < count) =>
                    {
                        self.follow_storage(failures, time, unix_ms);
                    }
                    (Some(_), None) => self.circuit.close(&self.settings, now, false),
                    _ => {}
                }
                self.finish(turn);
            }
            _ => {}
        }
    }

    fn follow_storage(&mut self, failures: Vec<u64>, last: u64, unix_ms: u64) {
        let open_for = self.settings[Key::OpenFor];
        let age = unix_ms.saturating_sub(last).saturating_mul(MILLISECOND);
        let until = self.now.saturating_add(open_for.saturating_sub(age));
        let opens = match self.circuit.opened() {
            // Someone else's probe has failed. The margin covers rounding to milliseconds.
            Some(open) => until > self.now.max(open.until.saturating_add(2 * MILLISECOND)),
            None => meets_count(failures, &self.settings),
        };
        if opens {
            self.circuit.open(until, Rule::FailureCount, self.now);
        }
    }
}

/// Whether any stretch as long as the window holds `failure_count` of these failures.
fn meets_count(failures: Vec<u64>, settings: &Settings) -> bool {
    // A heap sort: the standard one is several kilobytes of wasm.
    let failures = alloc::collections::BinaryHeap::from(failures).into_sorted_vec();
    let later = failures.iter().skip(settings[Key::FailureCount] as usize - 1);
    let within = |(first, last): (&u64, &u64)| {
        (last - first).saturating_mul(MILLISECOND) < settings[Key::Window]
    };
    failures.iter().zip(later).any(within)
}
