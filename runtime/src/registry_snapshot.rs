//! A reading of a registry.

use std::collections::BTreeMap;

use libbreaker_core::Field;

use crate::setting::{Setting, settings};
use crate::snapshot::Snapshot;

/// A reading of a registry.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegistrySnapshot {
    /// Its breakers, by name.
    pub breakers: BTreeMap<String, Snapshot>,
    /// Its shared bulkheads, by name.
    pub bulkheads: BTreeMap<String, BulkheadSnapshot>,
}

/// A reading of a shared bulkhead.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BulkheadSnapshot {
    /// Slots taken.
    pub in_flight: u64,
    /// Calls waiting.
    pub queued: u64,
    /// The limit that `adaptive_limit` has found, while it has one.
    pub concurrency_limit: Option<u64>,
    /// Its `max_concurrent`, `adaptive_limit`, `max_queue`, `max_wait` and `shed_above`.
    pub options: BTreeMap<&'static str, Setting>,
}

impl BulkheadSnapshot {
    pub(crate) fn new(reading: &libbreaker_core::BulkheadSnapshot) -> Self {
        let options = reading.fields().into_iter().find_map(|(_, field)| match field {
            Field::Table(options) => Some(settings(options)),
            _ => None,
        });
        Self {
            in_flight: reading.in_flight,
            queued: reading.queued,
            concurrency_limit: reading.concurrency_limit,
            options: options.unwrap_or_default(),
        }
    }
}
