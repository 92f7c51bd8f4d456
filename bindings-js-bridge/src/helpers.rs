//! The log guard, and the rules for HTTP, gRPC and metrics.

use alloc::{string::String, vec::Vec};

use libbreaker_core::log_guard::{GuardOptions, LogGuard};
use libbreaker_core::options::Unit;
use libbreaker_core::{grpc, http, prometheus};

use crate::buffer::{NONE, millis, nanos};
use crate::given::key;
use crate::{Bridge, Shell, Slot, refusal};

impl<S: Shell> Bridge<S> {
    /// Makes a guard with the given options. Unless `types` is negative, that many names of types
    /// follow them.
    pub fn create_guard(&mut self, given: u32, types: i32) -> String {
        let mut options = GuardOptions::default();
        if types >= 0 {
            let mut names: Vec<_> = (0..types).map(|_| self.take_last_given()).collect();
            names.reverse();
            options.set_error_types(names);
        }
        let set = self.take_given(given, &mut |path, value| {
            options.set(key(path), value, Unit::Milliseconds)
        });
        refusal(set.map(|()| {
            self.buffer.set(Slot::Value, self.guards.insert(LogGuard::new(options)) as f64);
        }))
    }

    pub fn drop_guard(&mut self, guard: u32) {
        self.guards.try_remove(guard as usize);
    }

    /// How many were suppressed since the last line, or -1 if this one is too.
    pub fn guard_admit(&mut self, guard: u32, now: f64, unix_ms: f64, name: String) -> f64 {
        let guard = self.guards.get_mut(guard as usize);
        let suppressed = guard.and_then(|guard| guard.admit(&name, nanos(now), unix_ms as u64));
        suppressed.map_or(NONE, |count| count as f64)
    }

    pub fn guard_snapshot(&mut self, guard: u32, now: f64) -> String {
        self.guards
            .get(guard as usize)
            .map(|guard| guard.snapshot_json(nanos(now)))
            .unwrap_or_default()
    }

    pub fn http_is_failure(&mut self, status: u32) -> bool {
        u16::try_from(status).is_ok_and(http::is_failure)
    }

    pub fn http_retry_after(&mut self, header: String, unix_ms: f64) -> f64 {
        http::retry_after(&header, nanos(unix_ms)).map_or(f64::NAN, millis)
    }

    pub fn http_may_retry(&mut self, method: String, has_key: bool, can_resend: bool) -> bool {
        http::may_retry(&method, has_key, can_resend)
    }

    pub fn http_breaker_name(&mut self, url: String) -> String {
        http::breaker_name(&url)
    }

    pub fn grpc_outcome(&mut self, code: u32) -> String {
        grpc::outcome(code).name().into()
    }

    pub fn grpc_may_retry(
        &mut self,
        code: u32,
        has_pushback: bool,
        pushback: String,
        can_resend: bool,
    ) -> bool {
        grpc::may_retry(code, has_pushback.then_some(&pushback), can_resend)
    }

    pub fn grpc_retry_after(&mut self, pushback: String) -> f64 {
        grpc::retry_after(&pushback).map_or(f64::NAN, millis)
    }

    pub fn grpc_breaker_name(&mut self, method: String) -> String {
        grpc::breaker_name(&method).into()
    }

    pub fn across_workers(&mut self, metric: String) -> String {
        prometheus::across_workers(&metric).into()
    }
}
