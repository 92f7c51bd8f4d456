//! A whole call that its owner drives step by step.

use std::ffi::{c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use libbreaker_core::protocol::Input;
use libbreaker_core::time::Nanos;
use libbreaker_core::{Call, Outcome};
use libbreaker_host::probe::{join_probe, probing};
use libbreaker_host::{Guarded, Rank};

use crate::convert::{
    Context, boxed, breaker_context_fn, cleared, given, millis_left, optional_retries,
};
use crate::engine::{breaker_t, share, unbound, visit};
use crate::error_type::forget_older_type;
use crate::interpreter::{Action, OwnTask, Stop, TaskAccess, control, follow};
use crate::result::*;
use crate::status::*;
use crate::watcher::Watcher;
use crate::words::*;

/// What the driver of a call does next: a `BREAKER_ACTION_` constant.
pub type breaker_action_t = i32;
/// Run the target, for at most `time_ms`, then call `breaker_call_report`.
pub const BREAKER_ACTION_RUN: breaker_action_t = 0;
/// Call `breaker_call_resume` when woken, or after `time_ms`, which may be 0 or `BREAKER_NONE`.
pub const BREAKER_ACTION_WAIT: breaker_action_t = 1;
/// The same, where only time is waited for: a retry delay, an injected delay or the rate limit.
pub const BREAKER_ACTION_DELAY: breaker_action_t = 2;
/// The call is over. Run the fallback if the result has `BREAKER_FLAG_FALLBACK`.
pub const BREAKER_ACTION_DONE: breaker_action_t = 3;

/// A call in progress, for an event loop or another language. It keeps its breaker alive.
pub struct breaker_call_t {
    engine: Arc<breaker_t>,
    /// Locked inside the breaker's lock, so that no callback finds it held.
    progress: Guarded<Progress>,
    watcher: OnceLock<Arc<Watcher>>,
}

/// Callbacks and other threads may use a call while a function is still following its instructions.
/// They then help to finish that list, and give their own input after it.
struct Progress {
    own: OwnTask<'static>,
    /// How many resumes and reports the call has taken from its owner.
    moves: u64,
    /// Someone is doing the storage job that the task waits for.
    storing: bool,
}

/// What to do next for a call.
#[repr(C)]
pub struct breaker_step_t {
    pub action: breaker_action_t,
    pub time_ms: f64,
    /// Unless `BREAKER_NONE`, the target just reported with `BREAKER_OUTCOME_RUNS_ON` keeps its slot.
    /// Call `breaker_overrun_end` once, when it ends or after this long.
    pub overrun_ms: f64,
    pub result: breaker_result_t,
}

impl breaker_step_t {
    pub(crate) fn new(engine: &breaker_t, own: &mut OwnTask, stop: Stop) -> Self {
        Reading::new(own).step(engine, stop)
    }
}

/// What a step needs of its task, copied out because making the step may call a user's clock.
struct Reading {
    call: Option<Call>,
    judged: Option<Outcome>,
    slot_held_until: Option<Nanos>,
    injected: bool,
    delayed: u32,
}

impl Reading {
    fn new(OwnTask { task, notes }: &mut OwnTask) -> Self {
        let slot_held_until = notes.slot_held_until.take();
        Self {
            call: task.call().copied(),
            judged: task.judged(),
            slot_held_until,
            injected: notes.injected,
            delayed: notes.delayed,
        }
    }

    fn step(self, engine: &breaker_t, stop: Stop) -> breaker_step_t {
        let Self { call, judged, slot_held_until, injected, delayed } = self;
        let left = |until| millis_left(until, engine.time().now());
        let overrun_ms = slot_held_until.map_or(BREAKER_NONE, |until| {
            engine.host.overruns.fetch_add(1, Relaxed);
            left(until)
        });
        let mut result =
            breaker_result_t::of(engine.name(), call.as_ref(), stop.ending(), injected);
        let (action, time_ms) = match stop {
            Stop::Run { attempt, until, .. } if attempt == delayed => {
                (BREAKER_ACTION_RUN, left(until))
            }
            Stop::Run { .. } => (BREAKER_ACTION_RUN, result.timeout_ms),
            Stop::Wait { until, delay: false } => (BREAKER_ACTION_WAIT, left(until)),
            Stop::Wait { until, delay: true } => (BREAKER_ACTION_DELAY, left(until)),
            _ => (BREAKER_ACTION_DONE, BREAKER_NONE),
        };
        let running = call.filter(|_| action == BREAKER_ACTION_RUN);
        let ticket = running.and_then(|call| call.permit()?.ticket());
        result.flags |=
            flag_if(running.is_some_and(|call| call.may_retry()), BREAKER_FLAG_MAY_RETRY)
                | flag_if(ticket.is_some(), BREAKER_FLAG_JUDGED)
                | flag_if(judged == Some(Outcome::Success), BREAKER_FLAG_COUNTED_SUCCESS)
                | flag_if(judged == Some(Outcome::Failure), BREAKER_FLAG_COUNTED_FAILURE);
        breaker_step_t { action, time_ms, overrun_ms, result }
    }
}

impl breaker_call_t {
    pub(crate) fn keep(engine: Arc<breaker_t>, own: OwnTask<'static>) -> *mut Self {
        let progress = Guarded::new(Rank::Leaf, Progress { own, moves: 0, storing: false });
        boxed(Self { engine, progress, watcher: OnceLock::new() })
    }

    /// Gives the call's task an input, which `choose` picks under the lock. If the task takes it,
    /// the result is the number of moves so far.
    fn offer(
        &self,
        is_move: bool,
        choose: impl FnOnce(&mut Progress) -> Option<Input>,
    ) -> Option<u64> {
        visit(&self.engine, self.engine.time().now(), |breaker, unix_ms, turn| {
            self.progress.with(|progress| {
                let input = choose(progress)?;
                let taken = breaker.drive(&mut progress.own.task, input, unix_ms, turn);
                self.watcher.get().inspect(|watcher| watcher.withdraw(&progress.own.task, turn));
                progress.moves += u64::from(taken && is_move);
                taken.then_some(progress.moves)
            })
        })
    }

    /// Resumes, reports on or cancels the call. A report is about whichever attempt is running.
    fn advance(&self, input: Input) -> Result<breaker_step_t> {
        if let (Input::Cancel { .. }, Some(watcher)) = (&input, self.watcher.get()) {
            watcher.mute();
        }
        forget_older_type(&self.engine, &input);
        let choose = |Progress { own: OwnTask { task, notes }, .. }: &mut Progress| match input {
            Input::Resume if task.permit().is_some() && !notes.waits => None,
            Input::Ended { .. } if notes.waits => None,
            Input::Ended { report, .. } => {
                Some(Input::Ended { attempt: task.call()?.attempts(), report })
            }
            _ => Some(input.clone()),
        };
        loop {
            let (taken, stop) = (self.offer(true, choose), follow(&self.engine, &mut &*self));
            let mistake = match (taken, stop, &input) {
                (Some(moves), ..) => return Ok(self.step_after(moves, stop)),
                (_, Stop::Run { .. }, Input::Resume) => {
                    Error::argument("the call is not waiting; report how its attempt ended")
                }
                (_, Stop::Wait { .. }, Input::Ended { .. }) => {
                    Error::argument("the call is waiting; resume it or cancel it")
                }
                // The task was in the middle of a list, which is now finished.
                (_, Stop::Run { .. } | Stop::Wait { .. }, _) => continue,
                _ => Error::new(BREAKER_ERROR_SETTLED, "the call is already done"),
            };
            return Err(mistake);
        }
    }

    fn step_after(&self, moves: u64, stop: Stop) -> breaker_step_t {
        let (reading, is_latest) = self
            .progress
            .with(|progress| (Reading::new(&mut progress.own), progress.moves == moves));
        // Whoever has moved the call since has its real step, and no attempt may be run twice.
        reading.step(
            &self.engine,
            if is_latest { stop } else { Stop::Wait { until: 0, delay: false } },
        )
    }
}

impl TaskAccess for &breaker_call_t {
    fn next(&mut self, engine: &breaker_t) -> Action {
        self.progress.with(|Progress { own, storing, .. }| match own.next(engine) {
            Action::Store(..) if std::mem::replace(storing, true) => Action::Reply(Input::Later),
            action => action,
        })
    }

    fn give(&mut self, _: &breaker_t, input: Input) -> bool {
        forget_older_type(&self.engine, &input);
        let choose = |progress: &mut Progress| {
            progress.storing &= !matches!(input, Input::Stored { .. });
            Some(input)
        };
        self.offer(false, choose).is_some()
    }
}

impl Drop for breaker_call_t {
    fn drop(&mut self) {
        let own = &mut self.progress.get_mut().own;
        if !own.task.is_finished() {
            self.watcher.get().inspect(|watcher| watcher.mute());
            own.run(&self.engine, Input::Cancel { timed_out: false });
        }
    }
}

/// Begins a call that never blocks: you run its target and its timers, as each step says. `command` and `timeout_ms`
/// are those of `breaker_command_execute`. `flags` may have `BREAKER_FLAG_FALLBACK` and `BREAKER_FLAG_RETURNING`.
///
/// These functions return `BREAKER_OK` whenever they give a step. The call's own status is in the last one. The call
/// is never hedged, and an attempt whose failure or timeout is injected gives no `BREAKER_ACTION_RUN`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_call_begin(
    breaker: *const breaker_t,
    command: *const c_char,
    timeout_ms: f64,
    flags: breaker_flags_t,
    out: Option<&mut *mut breaker_call_t>,
    step: Option<&mut breaker_step_t>,
) -> breaker_status_t {
    let retries = BREAKER_NONE as i64;
    // SAFETY: both functions ask the same of their caller.
    unsafe {
        breaker_call_begin_with_retries(breaker, command, timeout_ms, retries, flags, out, step)
    }
}

/// As `breaker_call_begin`, with the `retries` of `breaker_execute_with_retries`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_call_begin_with_retries(
    breaker: *const breaker_t,
    command: *const c_char,
    timeout_ms: f64,
    retries: i64,
    flags: breaker_flags_t,
    out: Option<&mut *mut breaker_call_t>,
    step: Option<&mut breaker_step_t>,
) -> breaker_status_t {
    boundary(|| {
        let (out, step) = (cleared(out)?, given("step", step)?);
        // SAFETY: the caller's breaker is NULL or a handle, and its command NULL or a C text.
        let (engine, plan) = unsafe { (unbound(breaker.as_ref())?, plan_of(command, timeout_ms)?) };
        let mut task = OwnTask::new(owning_task(with_flags(plan, flags)?));
        if let Some(retries) = optional_retries(retries)? {
            task.task.set_retries(retries);
        }
        join_probe(engine, &mut task.task);
        let stop = task.run(engine, Input::Begin);
        *step = breaker_step_t::new(engine, &mut task, stop);
        // SAFETY: it is a handle, and not NULL.
        *out = breaker_call_t::keep(unsafe { share(breaker) }, task);
        Ok(())
    })
}

/// Has `wake` called, from any thread, when a wait ends early. Call this once, before the first
/// `breaker_call_resume`. No wake is lost before that, as a queued call's first wait is for no time.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_call_watch(
    call: Option<&breaker_call_t>,
    wake: breaker_context_fn,
    release: breaker_context_fn,
    context: *mut c_void,
) -> breaker_status_t {
    boundary(|| {
        let context = Context(context, release);
        let (call, wake) = (given("call", call)?, given("wake", wake)?);
        let watcher = Watcher::new(move || context.pass_to(wake));
        call.watcher
            .set(watcher.clone())
            .map_err(|_| Error::argument("the call is already watched"))?;
        // The task has had no waker, so none is dropped under the lock.
        call.progress.with(|progress| progress.own.task.set_waker(watcher.into()));
        Ok(())
    })
}

/// Carries on after a wait. Coming early does no harm.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_call_resume(
    call: Option<&breaker_call_t>,
    step: Option<&mut breaker_step_t>,
) -> breaker_status_t {
    boundary(|| {
        let (call, step) = (given("call", call)?, given("step", step)?);
        *step = call.advance(Input::Resume)?;
        Ok(())
    })
}

/// Says how the running attempt ended, or cancels a call that is waiting. `retry_after_ms` is the wait that a
/// failing dependency asked for, or `BREAKER_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_call_report(
    call: Option<&breaker_call_t>,
    outcome: breaker_outcome_t,
    retry_after_ms: f64,
    step: Option<&mut breaker_step_t>,
) -> breaker_status_t {
    boundary(|| {
        let (call, step) = (given("call", call)?, given("step", step)?);
        *step = call.advance(ending_input(0, outcome, retry_after_ms)?)?;
        Ok(())
    })
}

/// As `breaker_permit_within`, for the call's running attempt.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_call_within(
    call: Option<&breaker_call_t>,
    work: breaker_context_fn,
    context: *mut c_void,
) -> breaker_status_t {
    boundary(|| {
        let (call, work) = (given("call", call)?, given("work", work)?);
        let permit = call.progress.with(|progress| progress.own.task.permit());
        let permit = permit.ok_or_else(|| Error::argument("the call has no running attempt"))?;
        probing(&call.engine, permit.probe(), || work(context));
        Ok(())
    })
}

/// Frees the call, and cancels it if it is not done.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_call_free(call: Option<Box<breaker_call_t>>) {
    free(call);
}

/// Frees the slot of a target that ran on after its timeout.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_overrun_end(breaker: Option<&breaker_t>) -> breaker_status_t {
    boundary(|| {
        let engine = unbound(breaker)?;
        #[allow(deprecated, reason = "the new name needs a later Rust than our oldest")]
        let ended =
            engine.host.overruns.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
        ended.map_err(|_| Error::new(BREAKER_ERROR_SETTLED, "no target is running on"))?;
        control(engine, Input::ReleaseSlot);
        Ok(())
    })
}
