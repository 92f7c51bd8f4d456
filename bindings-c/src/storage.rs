//! A custom storage that a binding serves through a callback.
#![allow(dead_code, reason = "some constants are only for C")]

use std::ffi::{c_char, c_void};

use libbreaker_core::StorageReply;
use libbreaker_core::protocol::StorageMethod;

use crate::convert::{Context, given, list, text};
use crate::status::{Result, boundary, breaker_status_t};

/// For bindings: `BREAKER_STORAGE_` constants say what a storage is asked to do.
pub type breaker_storage_action_t = i32;
/// Add a failure at `at_ms`.
pub const BREAKER_STORAGE_FAIL: breaker_storage_action_t = 0;
/// Forget every failure.
pub const BREAKER_STORAGE_CLEAR: breaker_storage_action_t = 1;
/// Reply with the failures since `at_ms`, and the latest of all.
pub const BREAKER_STORAGE_READ: breaker_storage_action_t = 2;

/// For bindings: a request to a custom storage.
#[repr(C)]
pub struct breaker_storage_job_t {
    pub size: usize,
    pub action: breaker_storage_action_t,
    /// In Unix milliseconds.
    pub at_ms: u64,
    pub opaque: *mut c_void,
}

/// For bindings: does a job, and calls `breaker_storage_reply` before it returns.
pub type breaker_storage_fn =
    Option<extern "C" fn(context: *mut c_void, job: *const breaker_storage_job_t)>;

pub(crate) struct Storage(
    pub extern "C" fn(*mut c_void, *const breaker_storage_job_t),
    pub Context,
);

impl Storage {
    pub fn ask(&self, method: StorageMethod, at_ms: u64) -> StorageReply {
        let action = method as breaker_storage_action_t;
        let mut reply = StorageReply::Error("the storage did not reply".into());
        let (size, opaque) = (size_of::<breaker_storage_job_t>(), (&raw mut reply).cast());
        self.0(self.1.0, &breaker_storage_job_t { size, action, at_ms, opaque });
        reply
    }
}

/// `error` must be NULL or a C text, and `failures_ms` NULL or a list of `count`.
pub(crate) unsafe fn reply_of(
    method: StorageMethod,
    error: *const c_char,
    failures_ms: *const u64,
    count: usize,
    last_ms: i64,
) -> Result<StorageReply> {
    Ok(match method {
        // SAFETY: the caller vouches for the text.
        _ if !error.is_null() => StorageReply::Error(unsafe { text("error", error) }?.into()),
        StorageMethod::Read => StorageReply::Read {
            // SAFETY: the caller vouches for the list.
            failures: unsafe { list("failures_ms", failures_ms, count) }?.into(),
            last: last_ms.try_into().ok(),
        },
        _ => StorageReply::Written,
    })
}

/// For bindings: answers a job, with `error` if that is not NULL. For a read, `last_ms` is negative if the storage is empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_storage_reply(
    job: Option<&breaker_storage_job_t>,
    error: *const c_char,
    failures_ms: *const u64,
    count: usize,
    last_ms: i64,
) -> breaker_status_t {
    boundary(|| {
        let job = given("job", job)?;
        // SAFETY: `Storage::ask` points this at its reply, and waits for the callback to return.
        let reply = given("job", unsafe { job.opaque.cast::<StorageReply>().as_mut() })?;
        let reads = job.action == BREAKER_STORAGE_READ;
        let method = if reads { StorageMethod::Read } else { StorageMethod::Fail };
        // SAFETY: the caller passes a C text and a list of that length, or NULL.
        *reply = unsafe { reply_of(method, error, failures_ms, count, last_ms) }?;
        Ok(())
    })
}
