//! The log guard and the HTTP rules.

use alloc::string::String;

use libbreaker_core::http;
use libbreaker_core::log_guard::{GuardOptions, LogGuard};
use libbreaker_core::options::Unit;

use crate::given::key;
use crate::out::{Slot, millis, nanos, refusal};
use crate::{Bridge, Shell};

impl<S: Shell> Bridge<S> {
    /// Makes a guard with the given options. Unless `types` is negative, that many names of types follow them.
    pub fn create_guard(&mut self, types: i32) -> String {
        let mut options = GuardOptions::default();
        if let Ok(types) = usize::try_from(types) {
            options.set_error_types(self.given.split_off(self.given.len().saturating_sub(types)));
        }
        let set =
            self.take_given(&mut |path, value| options.set(key(path), value, Unit::Milliseconds));
        refusal(set.map(|()| {
            let id = self.guards.insert(LogGuard::new(options));
            self.out.count(Slot::Value, id.into());
        }))
    }

    pub fn drop_guard(&mut self, guard: u32) {
        self.guards.remove(guard);
    }

    /// How many were suppressed since the last line, or -1 if this one is too.
    pub fn guard_admit(&mut self, guard: u32, now: f64, unix_ms: f64, name: String) -> f64 {
        let guard = self.guards.get_mut(guard);
        let suppressed = guard.and_then(|guard| guard.admit(&name, nanos(now), unix_ms as u64));
        suppressed.map_or(-1.0, |count| count as f64)
    }

    pub fn guard_snapshot(&mut self, guard: u32, now: f64) -> String {
        self.guards.get(guard).map(|guard| guard.snapshot_json(nanos(now))).unwrap_or_default()
    }

    pub fn http_is_failure(&mut self, status: u32) -> bool {
        http::is_failure(status as u16)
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
}
