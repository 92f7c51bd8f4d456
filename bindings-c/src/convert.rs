//! Pointers, text and times, as they cross the boundary.

use std::ffi::{CStr, CString, c_char, c_void};

use libbreaker_core::options::{Unit, Value, check_name, parse};
use libbreaker_core::time::{MILLISECOND, NEVER, Nanos};

use crate::status::{BREAKER_ERROR_UTF8, Error, Result};
use crate::words::BREAKER_NONE;

/// Takes a context: to wake a call, or to release the context.
pub type breaker_context_fn = Option<extern "C" fn(context: *mut c_void)>;

/// What the user's callbacks are handed, for as long as they may be called.
pub(crate) struct Context(pub *mut c_void, pub breaker_context_fn);

// SAFETY: the header tells users that callbacks come from any thread.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn pass_to(&self, callback: extern "C" fn(*mut c_void)) {
        callback(self.0);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(release) = self.1 {
            release(self.0);
        }
    }
}

#[inline]
pub(crate) fn given<T>(name: &str, pointer: Option<T>) -> Result<T> {
    pointer.ok_or_else(|| Error::null(name))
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

/// `text` must be NULL or end with a NUL, and last for `'a`.
pub(crate) unsafe fn text<'a>(name: &str, text: *const c_char) -> Result<&'a str> {
    given(name, (!text.is_null()).then_some(()))?;
    // SAFETY: it is not NULL, and the caller vouches for the rest.
    unsafe { CStr::from_ptr(text) }
        .to_str()
        .map_err(|error| Error::new(BREAKER_ERROR_UTF8, format!("{name} is not UTF-8: {error}")))
}

/// As [`text`], for a command or NULL.
pub(crate) unsafe fn command<'a>(command: *const c_char) -> Result<Option<&'a str>> {
    if command.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller's text is NULL or ends with a NUL.
    let command = unsafe { text("command", command) }?;
    check_name(command).map_err(|error| error.within("command"))?;
    Ok(Some(command))
}

/// `first` must be NULL or lead to `count` values that last for `'a`.
pub(crate) unsafe fn list<'a, T>(name: &str, first: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    // SAFETY: it is not NULL, and the caller vouches for the rest.
    given(name, (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first, count) }))
}

/// Checks a struct that begins with its `size`. It must be NULL, or as long as that says.
#[inline]
pub(crate) unsafe fn check_size<T>(name: &str, pointer: *const T) -> Result<()> {
    // SAFETY: every version of the struct has its first field.
    let size = *given(name, unsafe { pointer.cast::<usize>().as_ref() })?;
    if size < size_of::<T>() {
        let mistake = format!("{name}.size is {size}; set it to sizeof(breaker_{name}_t)");
        return Err(Error::argument(mistake));
    }
    Ok(())
}

/// As [`check_size`], and copies the struct. Its fields must be numbers and pointers that own nothing.
#[inline]
pub(crate) unsafe fn sized<T>(name: &str, pointer: *const T) -> Result<T> {
    // SAFETY: the caller vouches for the struct, which is read only if it is long enough.
    unsafe { check_size(name, pointer).map(|()| pointer.read()) }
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

/// How long to trip a breaker for, if the caller has said.
pub(crate) fn period(ms: f64) -> Result<Option<Nanos>> {
    let read =
        || parse::duration("duration_ms", Value::Number(&ms.to_string()), Unit::Milliseconds);
    Ok((ms != BREAKER_NONE).then(read).transpose()?)
}
