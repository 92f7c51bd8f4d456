//! Pointers, text and times, as they cross the boundary.

use std::ffi::{CStr, CString, c_char, c_void};

use libbreaker_core::options::{Unit, Value, check_name, parse};
use libbreaker_core::time::{MILLISECOND, NEVER, Nanos};

use crate::status::{BREAKER_ERROR_NULL, BREAKER_ERROR_UTF8, Error, Result};
use crate::words::BREAKER_NONE;

/// Takes a context: to wake a call, or to release the context.
pub type breaker_context_fn = Option<extern "C" fn(context: *mut c_void)>;

/// What the user's callbacks are handed, for as long as they may be called.
pub(crate) struct Context(pub *mut c_void, pub breaker_context_fn);

// SAFETY: the header tells users that callbacks come from any thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(release) = self.1 {
            release(self.0);
        }
    }
}

#[inline]
pub(crate) fn given<T>(name: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| Error::new(BREAKER_ERROR_NULL, format!("{name} is NULL")))
}

/// An out parameter, zeroed in case the function fails.
pub(crate) fn cleared<T>(out: Option<&mut *mut T>) -> Result<&mut *mut T> {
    given("out", out).map(|out| {
        *out = std::ptr::null_mut();
        out
    })
}

pub(crate) fn boxed<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

pub(crate) unsafe fn text<'a>(name: &str, text: *const c_char) -> Result<&'a str> {
    given(name, (!text.is_null()).then_some(()))?;
    unsafe { CStr::from_ptr(text) }
        .to_str()
        .map_err(|error| Error::new(BREAKER_ERROR_UTF8, format!("{name} is not UTF-8: {error}")))
}

pub(crate) unsafe fn command<'a>(command: *const c_char) -> Result<Option<&'a str>> {
    if command.is_null() {
        return Ok(None);
    }
    let command = unsafe { text("command", command) }?;
    check_name(command).map_err(|error| error.within("command"))?;
    Ok(Some(command))
}

pub(crate) unsafe fn list<'a, T>(name: &str, first: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    given(name, (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, count) }))
}

/// Only a name from a config file can hold a NUL.
pub(crate) fn c_text(text: impl Into<String>) -> CString {
    CString::new(text.into()).unwrap_or_else(|error| {
        c_text(String::from_utf8_lossy(&error.into_vec()).replace('\0', "\u{fffd}"))
    })
}

pub(crate) fn pointer_to(text: &Option<CString>) -> *const c_char {
    text.as_deref().map_or(std::ptr::null(), CStr::as_ptr)
}

pub(crate) fn millis(length: Option<Nanos>) -> f64 {
    length.map_or(BREAKER_NONE, |length| length as f64 / MILLISECOND as f64)
}

/// How long from `now` until `until`.
pub(crate) fn millis_left(until: Nanos, now: Nanos) -> f64 {
    millis((until != NEVER).then(|| until.saturating_sub(now)))
}

pub(crate) fn nanos(name: &str, ms: f64) -> Result<Nanos> {
    if ms.is_nan() || ms < 0.0 {
        return Err(Error::argument(format!("{name} must be 0 or more milliseconds, not {ms}")));
    }
    let length = Value::Duration((ms * MILLISECOND as f64).round() as Nanos);
    Ok(parse::span(name, length, Unit::Refused)?)
}

#[inline]
pub(crate) fn optional_nanos(name: &str, ms: f64) -> Result<Option<Nanos>> {
    (ms != BREAKER_NONE).then(|| nanos(name, ms)).transpose()
}
