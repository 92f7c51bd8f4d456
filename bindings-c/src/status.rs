//! Statuses, their messages, and the one place where panics stop.
#![allow(dead_code, reason = "some statuses are only for C")]

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use libbreaker_core::time::Nanos;
use libbreaker_core::{ConfigError, Rejection, injected_message, timeout_message};

/// `BREAKER_OK`; above it, how a protected call ended; below it, a `BREAKER_ERROR_`.
pub type breaker_status_t = i32;
/// It worked.
pub const BREAKER_OK: breaker_status_t = 0;
/// The target failed.
pub const BREAKER_FAILED: breaker_status_t = 1;
/// The target ran out of time.
pub const BREAKER_TIMED_OUT: breaker_status_t = 2;
/// The caller gave up.
pub const BREAKER_CANCELLED: breaker_status_t = 3;
/// The breaker refused the call.
pub const BREAKER_REJECTED: breaker_status_t = 4;
/// An option, a name or a configuration was refused, and nothing of it was applied.
pub const BREAKER_ERROR_CONFIG: breaker_status_t = -1;
/// A pointer was NULL.
pub const BREAKER_ERROR_NULL: breaker_status_t = -2;
/// A text was not UTF-8.
pub const BREAKER_ERROR_UTF8: breaker_status_t = -3;
/// An unknown constant, a bad time, another breaker's permit, or a call or task driven out of turn.
pub const BREAKER_ERROR_ARGUMENT: breaker_status_t = -4;
/// The permit was already settled, or the call already done.
pub const BREAKER_ERROR_SETTLED: breaker_status_t = -5;
/// A bug in the library. Please report it.
pub const BREAKER_ERROR_PANIC: breaker_status_t = -6;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Boxed, so that a result fits in registers.
pub(crate) struct Error(Box<(breaker_status_t, String)>);

impl Error {
    #[cold]
    pub(crate) fn new(status: breaker_status_t, message: impl Into<String>) -> Self {
        Self(Box::new((status, message.into())))
    }

    #[cold]
    pub(crate) fn null(name: &str) -> Self {
        Self::new(BREAKER_ERROR_NULL, format!("{name} is NULL"))
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self::new(BREAKER_ERROR_ARGUMENT, message)
    }

    pub(crate) fn unknown(name: &str, value: i32, prefix: &str) -> Self {
        Self::argument(format!("the {name} {value} is no BREAKER_{prefix}_ constant"))
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::new(BREAKER_ERROR_CONFIG, error.message())
    }
}

/// Only a name from a config file can hold a NUL.
pub(crate) fn c_text(text: impl Into<String>) -> CString {
    CString::new(text.into()).unwrap_or_else(|error| {
        c_text(String::from_utf8_lossy(&error.into_vec()).replace('\0', "\u{fffd}"))
    })
}

/// What `breaker_error_message` will say. Every call in an outage leaves one, so it becomes text only
/// when someone asks.
pub(crate) enum Message {
    Fixed(&'static str),
    Rejected(Arc<str>, Rejection),
    TimedOut(Arc<str>, Nanos),
    Injected(Arc<str>),
    Written(CString),
}

thread_local! {
    static LAST: RefCell<Message> = const { RefCell::new(Message::Fixed("")) };
}

impl Message {
    pub(crate) const TARGET_FAILED: Self = Self::Fixed("the target failed");

    pub(crate) fn leave(self) {
        // A destructor may call us after this thread's locals are gone.
        let _ = LAST.try_with(|last| last.replace(self));
    }

    /// As `leave`. A run of one breaker's rejections shares a name, which saves two atomic operations each.
    #[inline]
    pub(crate) fn leave_rejection(name: &Arc<str>, rejection: &Rejection) {
        let _ = LAST.try_with(|last| match &mut *last.borrow_mut() {
            Self::Rejected(known, old) if Arc::ptr_eq(known, name) => *old = *rejection,
            other => *other = Self::Rejected(name.clone(), *rejection),
        });
    }

    fn as_ptr(&mut self) -> *const c_char {
        *self = Self::Written(c_text(match self {
            Self::Written(text) => return text.as_ptr(),
            Self::Fixed(text) => text.to_string(),
            Self::Rejected(name, rejection) => rejection.message(name),
            Self::TimedOut(name, allowed) => timeout_message(name, *allowed),
            Self::Injected(name) => injected_message(name),
        }));
        self.as_ptr()
    }
}

/// Runs the body of an exported function that chooses its status.
#[inline]
pub(crate) fn boundary_with(body: impl FnOnce() -> Result<breaker_status_t>) -> breaker_status_t {
    let ended = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let said = panic.downcast_ref::<String>().map(String::as_str);
        let said = said.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(Error::new(BREAKER_ERROR_PANIC, format!("a bug in libbreaker: {said}")))
    });
    ended.unwrap_or_else(|Error(error)| {
        let (status, message) = *error;
        Message::Written(c_text(message)).leave();
        status
    })
}

/// Runs the body of an exported function.
#[inline]
pub(crate) fn boundary(body: impl FnOnce() -> Result<()>) -> breaker_status_t {
    boundary_with(|| body().map(|()| BREAKER_OK))
}

/// Drops what a `_free` function was given.
pub(crate) fn free<T>(value: T) {
    boundary(|| {
        drop(value);
        Ok(())
    });
}

/// The library's version, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn breaker_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Explains this thread's latest status other than `BREAKER_OK`, a rejection included. Never NULL.
/// The text lasts until this thread next calls the library.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_error_message() -> *const c_char {
    LAST.try_with(|last| last.borrow_mut().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Frees a text that a function gave through a `char **`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_text_free(text: *mut c_char) {
    // SAFETY: a text that is not NULL came from `CString::into_raw`, and is freed once.
    free((!text.is_null()).then(|| unsafe { CString::from_raw(text) }));
}
