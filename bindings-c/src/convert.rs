//! Pointers, text and times, as they cross the boundary.

use std::ffi::{CStr, CString, c_char, c_void};
use std::io::{Cursor, Write};

use libbreaker_core::WHOLE;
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

/// The `size` that a struct begins with, if it is `least` or more. The struct must be NULL, or as long as that says.
#[inline]
pub(crate) unsafe fn checked_size<T>(name: &str, pointer: *const T, least: usize) -> Result<usize> {
    // SAFETY: every version of the struct has its first field.
    let size = *given(name, unsafe { pointer.cast::<usize>().as_ref() })?;
    if size < least {
        let mistake = format!("{name}.size is {size}; set it to sizeof(breaker_{name}_t)");
        return Err(Error::argument(mistake));
    }
    Ok(size)
}

/// Copies a whole struct, as [`checked_size`] finds it. Its fields must be numbers and pointers that own nothing.
#[inline]
pub(crate) unsafe fn sized<T>(name: &str, pointer: *const T) -> Result<T> {
    // SAFETY: the caller vouches for the struct, which is read only if it is long enough.
    unsafe { checked_size(name, pointer, size_of::<T>()).map(|_| pointer.read()) }
}

pub(crate) fn pointer_to(text: &Option<CString>) -> *const c_char {
    text.as_deref().map_or(std::ptr::null(), CStr::as_ptr)
}

pub(crate) fn millis(length: Option<Nanos>) -> f64 {
    length.map_or(BREAKER_NONE, |length| length as f64 / MILLISECOND as f64)
}

/// A share as a number from 0 to 1.
pub(crate) fn fraction(share: Option<u64>) -> f64 {
    share.map_or(BREAKER_NONE, |share| share as f64 / WHOLE as f64)
}

pub(crate) fn optional_count(count: Option<u64>) -> i64 {
    count.map_or(-1, |count| count as i64)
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

/// A call's own retries.
pub(crate) fn retries(count: f64) -> Result<u32> {
    // The core reads numbers as text. One that it could accept is spelled without allocating.
    let mut room = Cursor::new([0; 16]);
    let short = write!(room, "{count}").ok().map(|()| &room.get_ref()[..room.position() as usize]);
    let text = short.map_or_else(|| count.to_string().into(), String::from_utf8_lossy);
    Ok(parse::retries(Value::Number(&text))?)
}

pub(crate) fn optional_retries(count: i64) -> Result<Option<u32>> {
    let count = count as f64;
    (count != BREAKER_NONE).then(|| retries(count)).transpose()
}

/// How long to trip a breaker for, if the caller has said.
pub(crate) fn period(ms: f64) -> Result<Option<Nanos>> {
    let read =
        || parse::duration("duration_ms", Value::Number(&ms.to_string()), Unit::Milliseconds);
    Ok((ms != BREAKER_NONE).then(read).transpose()?)
}
