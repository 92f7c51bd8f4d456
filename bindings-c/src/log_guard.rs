//! The log guard.

use std::ffi::{c_char, c_void};

use libbreaker_core::log_guard::{GuardOptions, LogGuard};
use libbreaker_host::{Guarded, Rank, Time};

use crate::convert::{boxed, cleared, given, list, text};
use crate::options::{Options, breaker_options_t};
use crate::status::{Result, boundary, breaker_status_t, c_text, free};

/// Stops one type of error from flooding a log.
pub struct breaker_log_guard_t {
    time: Time,
    guard: Guarded<LogGuard>,
}

/// What a log guard has seen of one type of error.
#[repr(C)]
pub struct breaker_log_entry_t {
    pub size: usize,
    pub r#type: *const c_char,
    /// Every occurrence.
    pub count: u64,
    /// Those that were not logged.
    pub suppressed: u64,
    /// When the latest quiet periods began, oldest first, in Unix milliseconds.
    pub triggered: *const u64,
    pub triggered_count: usize,
    /// Whether a quiet period is running.
    pub quiet: bool,
}

/// Takes the history of one type of error.
pub type breaker_log_entry_fn =
    Option<extern "C" fn(context: *mut c_void, entry: *const breaker_log_entry_t)>;

/// Makes a log guard. `options`, which may be NULL, take `max_count`, `quiet_for`, `max_timestamps` and a clock.
/// Only the `count` names in `error_types` are guarded, or all types if that is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_log_guard_create(
    options: Option<&breaker_options_t>,
    error_types: *const *const c_char,
    count: usize,
    out: Option<&mut *mut breaker_log_guard_t>,
) -> breaker_status_t {
    boundary(|| {
        let (out, options, mut checked) =
            (cleared(out)?, Options::of(options), GuardOptions::default());
        options.feed(|key, value, unit| checked.set(key, value, unit))?;
        // SAFETY: the caller's list is NULL or has `count` texts.
        let names = unsafe { list("error_types", error_types, count) }?.iter();
        // SAFETY: the caller's texts are NULL or end with a NUL.
        let names = names.map(|name| Ok(unsafe { text("one of error_types", *name) }?.into()));
        if !error_types.is_null() {
            checked.set_error_types(names.collect::<Result<_>>()?);
        }
        let guard = Guarded::new(Rank::Leaf, LogGuard::new(checked));
        *out = boxed(breaker_log_guard_t { time: options.time.unwrap_or_default(), guard });
        Ok(())
    })
}

/// Counts an error of this type, and says whether to log it. If so, `suppressed`, which may be NULL, gets how many
/// were held back since the last one that was logged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_log_guard_check(
    guard: Option<&breaker_log_guard_t>,
    r#type: *const c_char,
    should_log: Option<&mut bool>,
    suppressed: Option<&mut u64>,
) -> breaker_status_t {
    boundary(|| {
        let breaker_log_guard_t { time, guard } = given("guard", guard)?;
        // SAFETY: the caller's text is NULL or ends with a NUL.
        let (name, should_log) =
            (unsafe { text("type", r#type) }?, given("should_log", should_log)?);
        let (now, unix_ms) = (time.now(), time.unix_ms());
        let admitted = guard.with(|guard| guard.admit(name, now, unix_ms));
        *should_log = admitted.is_some();
        if let Some(suppressed) = suppressed {
            *suppressed = admitted.unwrap_or(0);
        }
        Ok(())
    })
}

/// Hands the history of each type to `visitor`, the stalest first.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_log_guard_visit(
    guard: Option<&breaker_log_guard_t>,
    visitor: breaker_log_entry_fn,
    context: *mut c_void,
) -> breaker_status_t {
    boundary(|| {
        let (breaker_log_guard_t { time, guard }, visitor) =
            (given("guard", guard)?, given("visitor", visitor)?);
        let now = time.now();
        let histories: Vec<_> = guard.with(|guard| {
            guard.snapshot(now).map(|(name, history)| (c_text(name), history)).collect()
        });
        for (name, history) in &histories {
            let entry = breaker_log_entry_t {
                size: size_of::<breaker_log_entry_t>(),
                r#type: name.as_ptr(),
                count: history.count,
                suppressed: history.suppressed,
                triggered: history.triggered.as_ptr(),
                triggered_count: history.triggered.len(),
                quiet: history.quiet,
            };
            visitor(context, &entry);
        }
        Ok(())
    })
}

/// Frees the log guard.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_log_guard_free(guard: Option<Box<breaker_log_guard_t>>) {
    free(guard);
}
