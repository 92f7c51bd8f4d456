//! Flags, and the names of constants.
#![allow(dead_code, reason = "many are only for C")]

use std::ffi::{CString, c_char};
use std::sync::LazyLock;

use libbreaker_core::{EventKind, Reason, Rule, State, Status};

pub(crate) use crate::constants::*;
use crate::status::{breaker_status_t, c_text};

/// No time: no limit, no wait, or not known.
pub const BREAKER_NONE: f64 = -1.0;

/// Every kind, and those of later versions.
pub const BREAKER_EVENT_ALL: breaker_event_kind_t = 65535;

/// `BREAKER_FLAG_` bits.
pub type breaker_flags_t = u32;
/// Of a `rejected` event: the call ran all the same.
pub const BREAKER_FLAG_DRY_RUN: breaker_flags_t = 1;
/// Of a result: the fallback answers. To begin a call: there is a fallback.
pub const BREAKER_FLAG_FALLBACK: breaker_flags_t = 2;
/// To begin a call, and of its `completed` event: the caller gets a result, and never a fallback.
pub const BREAKER_FLAG_RETURNING: breaker_flags_t = 4;
/// Of a `failure` event: it was a timeout.
pub const BREAKER_FLAG_TIMED_OUT: breaker_flags_t = 8;
/// Of a result: the attempt that is to run could be retried.
pub const BREAKER_FLAG_MAY_RETRY: breaker_flags_t = 16;
/// For bindings, of a result: a custom state is to track the attempt that starts.
pub const BREAKER_FLAG_JUDGED: breaker_flags_t = 32;
/// For bindings, of a result: the attempt just reported counted as a success.
pub const BREAKER_FLAG_COUNTED_SUCCESS: breaker_flags_t = 64;
/// For bindings, of a result: it counted as a failure. With neither bit it was ignored. After a begin or a resume, this
/// is about an attempt whose failure or timeout was injected.
pub const BREAKER_FLAG_COUNTED_FAILURE: breaker_flags_t = 128;
/// Of a binding: it has a custom state.
pub const BREAKER_FLAG_STATE: breaker_flags_t = 256;
/// Of a binding: it has a custom storage.
pub const BREAKER_FLAG_STORAGE: breaker_flags_t = 512;
/// Of a binding: it knows `BREAKER_INSTRUCTION_KEEP_CAUSE`, which no other is given.
pub const BREAKER_FLAG_CAUSES: breaker_flags_t = 1024;
/// Of a result: the last attempt's failure or timeout was injected, so its target did not run. Of a `failure` event: the
/// attempt had an injected failure or delay.
pub const BREAKER_FLAG_INJECTED: breaker_flags_t = 2048;
/// Of an `injected` event: the attempt fails in place of its target.
pub const BREAKER_FLAG_FAILS: breaker_flags_t = 4096;
/// Of `BREAKER_INPUT_CALL`: the call has its own `retries`.
pub const BREAKER_FLAG_RETRIES: breaker_flags_t = 8192;
/// Of `BREAKER_INPUT_CALL`: you can run several of its attempts at once, so `hedge_after` applies.
pub const BREAKER_FLAG_HEDGES: breaker_flags_t = 16384;
/// Of a task's call: a body may follow its success. Each drive that gives a run then writes that attempt's receipt to
/// the input's `permit`, for `BREAKER_INPUT_BODY`. A receipt holds nothing, and must not be settled.
pub const BREAKER_FLAG_BODY: breaker_flags_t = 32768;

fn name_at(names: &'static [CString], index: impl TryInto<usize>) -> *const c_char {
    let name = index.try_into().ok().and_then(|index| names.get(index));
    name.map_or(c"unknown".as_ptr(), |name| name.as_ptr())
}

fn terminated(names: &[&[&str]]) -> Vec<CString> {
    names.concat().into_iter().map(c_text).collect()
}

/// A word for a status, such as "timed_out". Like the next four, a static text, and "unknown" for any other number.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_status_name(status: breaker_status_t) -> *const c_char {
    const ERRORS: &[&str] = &[
        "error_panic",
        "error_settled",
        "error_argument",
        "error_utf8",
        "error_null",
        "error_config",
    ];
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| terminated(&[ERRORS, Status::NAMES]));
    name_at(&NAMES, i64::from(status) + ERRORS.len() as i64)
}

/// A word for a state, such as "half_open".
#[unsafe(no_mangle)]
pub extern "C" fn breaker_state_name(state: breaker_state_t) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| terminated(&[State::NAMES]));
    name_at(&NAMES, state)
}

/// A word for a reason, such as "rate_limit".
#[unsafe(no_mangle)]
pub extern "C" fn breaker_reason_name(reason: breaker_reason_t) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> =
        LazyLock::new(|| terminated(&[&["none"], Reason::NAMES]));
    name_at(&NAMES, reason)
}

/// A word for a rule, such as "failure_rate".
#[unsafe(no_mangle)]
pub extern "C" fn breaker_rule_name(rule: breaker_rule_t) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| terminated(&[&["none"], Rule::NAMES]));
    name_at(&NAMES, i64::from(rule) - i64::from(BREAKER_RULE_NONE))
}

/// A word for one kind of event, such as "opened".
#[unsafe(no_mangle)]
pub extern "C" fn breaker_event_name(kind: breaker_event_kind_t) -> *const c_char {
    static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| terminated(&[EventKind::NAMES]));
    name_at(&NAMES, if kind.is_power_of_two() { kind.ilog2() } else { u32::MAX })
}

/// One bit for each kind of event. `BREAKER_EVENT_ALL` also stands for those after the 16th.
pub(crate) fn kinds_heard(kinds: u64) -> u64 {
    if kinds == u64::from(BREAKER_EVENT_ALL) { u64::MAX } else { kinds }
}

pub(crate) fn reason_number(reason: Reason) -> breaker_reason_t {
    BREAKER_REASON_OPEN + reason as breaker_reason_t
}

pub(crate) fn flag_if(condition: bool, flag: breaker_flags_t) -> breaker_flags_t {
    if condition { flag } else { 0 }
}
