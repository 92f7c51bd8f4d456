//! What only a binding to another language needs: the fast lane, custom state and custom storage.

use std::ffi::{c_char, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use libbreaker_core::time::NEVER;
use libbreaker_core::{Plan, StorageJob, StorageReply};

use crate::breaker::{breaker_t, share, visit};
use crate::call::{Moved, breaker_call_t, breaker_step_t, with_flags};
use crate::convert::{Context, breaker_context_fn, cleared, given, list, text};
use crate::events::dispatch;
use crate::execute::{breaker_outcome_t, report_of};
use crate::options::breaker_options_t;
use crate::permit::breaker_permit_t;
use crate::status::{BREAKER_OK, BREAKER_REJECTED, boundary, boundary_with, breaker_status_t};
use crate::words::breaker_flags_t;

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

pub(crate) struct Storage(extern "C" fn(*mut c_void, *const breaker_storage_job_t), Context);

impl Storage {
    /// Does every job that the breaker has for its storage, if it has one.
    #[inline]
    pub(crate) fn serve(engine: &breaker_t) {
        let Some(storage) = &engine.host.storage else { return };
        loop {
            let unix_ms = engine.time().unix_ms();
            let (Some(job), _) = engine.visit(|breaker, turn| breaker.storage_job(unix_ms, turn))
            else {
                return;
            };
            let (reply, unix_ms) = (storage.ask(job), engine.time().unix_ms());
            let (_, effects) =
                engine.visit(|breaker, turn| breaker.storage_reply(job, reply, unix_ms, turn));
            dispatch(engine, None, effects.events);
        }
    }

    fn ask(&self, job: StorageJob) -> StorageReply {
        let (action, at_ms) = match job {
            StorageJob::Fail(at) => (BREAKER_STORAGE_FAIL, at),
            StorageJob::Clear => (BREAKER_STORAGE_CLEAR, 0),
            StorageJob::Read(since) => (BREAKER_STORAGE_READ, since),
        };
        let mut reply = StorageReply::Error("the storage did not reply".into());
        let (size, opaque) = (size_of::<breaker_storage_job_t>(), (&raw mut reply).cast());
        self.0(self.1.0, &breaker_storage_job_t { size, action, at_ms, opaque });
        reply
    }
}

/// For bindings, as are all the functions from here on. Tries to admit a call that has no command or timeout of its
/// own, with no lock and no callback but the clock's. `BREAKER_REJECTED` only means: use `breaker_call_begin`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_lane_enter(
    breaker: Option<&breaker_t>,
    permit: Option<&mut breaker_permit_t>,
) -> breaker_status_t {
    boundary_with(|| {
        let out = given("permit", permit)?;
        *out = breaker_permit_t::default();
        let engine = given("breaker", breaker)?;
        let Some(permit) = engine.admit(Some(engine.time().now())) else {
            return Ok(BREAKER_REJECTED);
        };
        *out = breaker_permit_t::new(engine, permit);
        Ok(BREAKER_OK)
    })
}

/// Tries to count that call's success in the same way. `BREAKER_REJECTED` only means: use `breaker_lane_report`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_lane_leave(
    breaker: Option<&breaker_t>,
    permit: *mut breaker_permit_t,
) -> breaker_status_t {
    boundary_with(|| {
        let engine = given("breaker", breaker)?;
        let taken = unsafe { breaker_permit_t::take(engine, permit) }?;
        if engine.succeed(&taken) {
            return Ok(BREAKER_OK);
        }
        unsafe { permit.write(breaker_permit_t::new(engine, taken)) };
        Ok(BREAKER_REJECTED)
    })
}

/// As `breaker_call_report`, for a call that entered the lane. `flags` are those of `breaker_call_begin`.
/// It makes a call, to be driven on and freed, only if the step is not `BREAKER_ACTION_DONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_lane_report(
    breaker: *const breaker_t,
    permit: *mut breaker_permit_t,
    flags: breaker_flags_t,
    outcome: breaker_outcome_t,
    retry_after_ms: f64,
    out: Option<&mut *mut breaker_call_t>,
    step: Option<&mut breaker_step_t>,
) -> breaker_status_t {
    boundary(|| {
        let (out, step, engine) =
            (cleared(out)?, given("step", step)?, given("breaker", unsafe { breaker.as_ref() })?);
        let (plan, report) =
            (with_flags(Plan::default(), flags)?, report_of(outcome, retry_after_ms)?);
        let permit = unsafe { breaker_permit_t::take(engine, permit) }?;
        let moved = visit(engine, None, |breaker, turn| {
            let mut call = breaker.adopt(permit, NEVER, plan, turn);
            let step = breaker.report(&mut call, report, turn);
            Moved::new(&mut call, step, turn)
        });
        *step = moved.describe(engine);
        if !moved.is_done() {
            *out = moved.keep(unsafe { share(breaker) }?, None);
        }
        Ok(())
    })
}

/// Has a custom state, which the binding holds, decide in place of a new breaker's circuit.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_options_set_state(
    options: Option<&breaker_options_t>,
) -> breaker_status_t {
    boundary(|| breaker_options_t::edit(options, |options| options.custom_state = true))
}

/// Passes on whether the custom state is open and, just before an admission, whether it allows no health check.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_state_observe(
    breaker: Option<&breaker_t>,
    opened: bool,
    refusing: bool,
) -> breaker_status_t {
    boundary(|| {
        visit(given("breaker", breaker)?, None, |breaker, turn| {
            breaker.observe(opened, refusing, turn)
        });
        Ok(())
    })
}

/// Gives a new breaker a custom storage, which is first read when the breaker is first used.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_options_set_storage(
    options: Option<&breaker_options_t>,
    storage: breaker_storage_fn,
    release: breaker_context_fn,
    context: *mut c_void,
) -> breaker_status_t {
    boundary(|| {
        let context = Context(context, release);
        let storage = Arc::new(Storage(given("storage", storage)?, context));
        breaker_options_t::edit(options, |options| options.storage.replace(storage))
    })
}

/// Answers a job: with `error` if that is not NULL. For a read, `last_ms` is negative if the storage is empty.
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
        *given("job", unsafe { job.opaque.cast::<StorageReply>().as_mut() })? = match job.action {
            _ if !error.is_null() => StorageReply::Error(unsafe { text("error", error) }?.into()),
            BREAKER_STORAGE_READ => StorageReply::Read {
                failures: unsafe { list("failures_ms", failures_ms, count) }?.into(),
                last: last_ms.try_into().ok(),
            },
            _ => StorageReply::Written,
        };
        Ok(())
    })
}

static MUTED: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_muted() -> bool {
    MUTED.load(SeqCst)
}

/// Stops the library's own thread from calling listeners, for good. For a runtime that is about to shut down.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_background_mute() {
    MUTED.store(true, SeqCst);
}
