//! What a binding gives a task.

use std::ffi::c_char;
use std::mem::{MaybeUninit, offset_of};

use libbreaker_core::protocol::{Input, StorageMethod};
use libbreaker_core::time::{MILLISECOND, Nanos};
use libbreaker_core::{Broken, PAUSE_CHECK};

use crate::convert::{nanos, optional_nanos, sized};
use crate::engine::breaker_t;
use crate::permit::breaker_permit_t;
use crate::result::{
    BREAKER_OUTCOME_CANCELLED, BREAKER_OUTCOME_FAILURE, BREAKER_OUTCOME_TIMED_OUT,
    breaker_outcome_t, ending_input,
};
use crate::status::{Error, Result};
use crate::storage::reply_of;
use crate::words::{BREAKER_NONE, breaker_flags_t};

/// A `BREAKER_INPUT_` constant. Each names the fields that it reads. Those up to `BREAKER_INPUT_RELEASE` begin
/// something: they also read `breaker`, and need a task that is free.
pub type breaker_input_kind_t = i32;
/// A whole call: `text` is its command or NULL, `time_ms` its timeout or `BREAKER_NONE`, `flags`, `probe`,
/// and with its flag `retries`.
pub const BREAKER_INPUT_CALL: breaker_input_kind_t = 0;
/// A call that entered the lane and has not ended there: `permit`, `flags`, `allowed_ms`, and with its flag `retries`.
/// For its first attempt it reads `outcome` and `time_ms` as a report does, and `pause_ms` if that had a limit.
pub const BREAKER_INPUT_ADOPT: breaker_input_kind_t = 1;
/// Asks for a permit: `probe`. The drive that gives the instruction writes the permit to `permit`, so set that in each
/// input until then.
pub const BREAKER_INPUT_START: breaker_input_kind_t = 2;
/// Settles `permit`, on any task: `outcome` and `time_ms`, as in a report.
pub const BREAKER_INPUT_SETTLE: breaker_input_kind_t = 3;
/// A user of permits has answered with a fallback.
pub const BREAKER_INPUT_FALLBACK: breaker_input_kind_t = 4;
/// Closes the circuit and empties its window.
pub const BREAKER_INPUT_RESET: breaker_input_kind_t = 5;
/// Opens the circuit for `time_ms`, or for `open_for` if that is `BREAKER_NONE`.
pub const BREAKER_INPUT_TRIP: breaker_input_kind_t = 6;
/// Brings the breaker up to date with its custom state or storage, before you read it.
pub const BREAKER_INPUT_READ: breaker_input_kind_t = 7;
/// The same, and has a custom state give its summary.
pub const BREAKER_INPUT_SUMMARY: breaker_input_kind_t = 8;
/// Takes the events that a notice told of.
pub const BREAKER_INPUT_DELIVER: breaker_input_kind_t = 9;
/// Frees the slot `id` of `BREAKER_INSTRUCTION_HOLD_SLOT`. A second time does nothing.
pub const BREAKER_INPUT_RELEASE: breaker_input_kind_t = 10;
/// Says how the attempt `attempt` ended: `outcome`, `pause_ms`, and in `time_ms` the wait that a failing dependency
/// asked for or `BREAKER_NONE`. The two outcomes in which the caller gives up end the whole call, even one that waits.
pub const BREAKER_INPUT_REPORT: breaker_input_kind_t = 11;
/// Carries on after a wait, or at a run's `resume_at`. Coming early does no harm.
pub const BREAKER_INPUT_RESUME: breaker_input_kind_t = 12;
/// Replies to `BREAKER_INSTRUCTION_LOCK_STATE` or `_ASK_STATE` with `answer`.
pub const BREAKER_INPUT_ANSWER: breaker_input_kind_t = 13;
/// Replies to `BREAKER_INSTRUCTION_STORAGE`: `text` is an error or NULL, and a read gives the last three fields.
pub const BREAKER_INPUT_STORED: breaker_input_kind_t = 14;
/// Replies to `BREAKER_INSTRUCTION_CONFIRM`.
pub const BREAKER_INPUT_CONFIRM: breaker_input_kind_t = 15;
/// Asks for the next part of a list, after an output with `more`.
pub const BREAKER_INPUT_MORE: breaker_input_kind_t = 16;
/// For a binding that has lost its place, as after a stack overflow; allowed at any time and any number of times. Let
/// go of the custom state first. The task gives back all that it holds, whether or not you saw its last output: that
/// output's wakes come again, a slot that it held is freed, and a permit that it granted is taken back if `permit`
/// still holds it. Its events do not come again. Follow the instructions as usual; they end with done or idle.
pub const BREAKER_INPUT_ABANDON: breaker_input_kind_t = 17;
/// Says that the body of a response broke after its call had ended as a success. It reads `breaker`, and needs a task
/// that is free. It uses up `permit`, the attempt's receipt, and reads `pause_ms` and `outcome`: a failure, a timeout,
/// or cancelled, with in `time_ms` how long the caller had waited for the next piece.
pub const BREAKER_INPUT_BODY: breaker_input_kind_t = 18;
/// As `BREAKER_INPUT_ADOPT`, but it reads nothing of the first attempt's end. The list ends with that attempt's run
/// instruction, which says whether it may be retried. A report comes next.
pub const BREAKER_INPUT_ADOPT_RUNNING: breaker_input_kind_t = 19;

/// A `BREAKER_ANSWER_` constant.
pub type breaker_answer_t = i32;
pub const BREAKER_ANSWER_NO: breaker_answer_t = 0;
pub const BREAKER_ANSWER_YES: breaker_answer_t = 1;
/// The state's method failed. The library knows what to assume.
pub const BREAKER_ANSWER_FAILED: breaker_answer_t = 2;

/// How often a binding checks that its runtime still runs, while an attempt has a limit. The time by which a check comes
/// late is a pause.
#[allow(dead_code, reason = "it is for the header")]
pub const BREAKER_PAUSE_CHECK_MS: u32 = 25;
const _: () = assert!(BREAKER_PAUSE_CHECK_MS as u64 * MILLISECOND == PAUSE_CHECK);

/// What you want of a task, or your reply to its last instruction. Only the fields that `kind` names are read.
#[repr(C)]
pub struct breaker_input_t {
    /// Set this to `sizeof(breaker_input_t)`.
    pub size: usize,
    pub kind: breaker_input_kind_t,
    /// `BREAKER_FLAG_FALLBACK`, `BREAKER_FLAG_RETURNING` or 0. A call may add `BREAKER_FLAG_RETRIES`, `_HEDGES`
    /// and `_BODY`.
    pub flags: breaker_flags_t,
    pub breaker: *const breaker_t,
    pub outcome: breaker_outcome_t,
    pub attempt: u32,
    pub time_ms: f64,
    pub text: *const c_char,
    /// In your memory. Its last word is 0 unless it holds a permit, so zero that when you move one out.
    pub permit: *mut breaker_permit_t,
    pub id: u32,
    pub answer: breaker_answer_t,
    pub failures_ms: *const u64,
    pub failure_count: usize,
    /// The latest failure of all, or negative if the storage is empty.
    pub last_ms: i64,
    /// If this is begun inside an attempt on the same breaker: the `probe` of that attempt's run or permit instruction.
    /// Otherwise 0 or `BREAKER_NONE`. One that is out of date does no harm.
    pub probe: f64,
    /// The longest pause of your runtime during the attempt, or 0. Give 0 on a clock that is not real.
    pub pause_ms: f64,
    /// With `BREAKER_FLAG_RETRIES`: the call's own, as its caller gave them. The library checks the number.
    pub retries: f64,
    /// The allowance of a call that took its ticket in the memory of `breaker_lane_locate`. Otherwise 0 or
    /// `BREAKER_NONE`.
    pub allowed_ms: f64,
}

/// A probe's ticket as a binding sees it: never 0, so that a zeroed input names none.
pub(crate) fn probe_number(ticket: Option<u64>) -> f64 {
    ticket.map_or(BREAKER_NONE, |ticket| ticket as f64 + 1.0)
}

impl breaker_input_t {
    /// Copies the caller's struct, which must be NULL or as long as its `size` says.
    #[inline]
    pub(crate) unsafe fn read(input: *const Self) -> Result<Self> {
        /// Programs that were built before the struct had these fields give these sizes.
        const EARLIER_SIZES: [usize; 3] = [
            offset_of!(breaker_input_t, probe),
            offset_of!(breaker_input_t, retries),
            offset_of!(breaker_input_t, allowed_ms),
        ];
        // SAFETY: every version of the struct starts with its size, and zeros are valid in all fields.
        unsafe {
            let size = input.cast::<usize>().as_ref();
            let Some(&size) = size.filter(|size| EARLIER_SIZES.contains(size)) else {
                return sized("input", input);
            };
            let mut grown = MaybeUninit::<Self>::zeroed();
            grown.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(input.cast(), size);
            Ok(grown.assume_init())
        }
    }

    /// The ticket that [`probe_number`] stood for.
    pub(crate) fn ticket(&self) -> Result<Option<u64>> {
        match self.probe {
            0.0 | BREAKER_NONE => Ok(None),
            number @ 1.0.. => Ok(Some(number as u64 - 1)),
            other => {
                Err(Error::argument(format!("probe must be an instruction's or 0, not {other}")))
            }
        }
    }

    pub(crate) fn pause(&self) -> Result<Option<Nanos>> {
        if self.pause_ms == 0.0 { Ok(None) } else { optional_nanos("pause_ms", self.pause_ms) }
    }

    pub(crate) fn allowed(&self) -> Result<Option<Nanos>> {
        if self.allowed_ms == 0.0 {
            Ok(None)
        } else {
            optional_nanos("allowed_ms", self.allowed_ms)
        }
    }

    /// What happened to a body.
    pub(crate) fn broken(&self) -> Result<Broken> {
        match self.outcome {
            BREAKER_OUTCOME_FAILURE => Ok(Broken::Failed),
            BREAKER_OUTCOME_TIMED_OUT => Ok(Broken::TimedOut),
            BREAKER_OUTCOME_CANCELLED => {
                Ok(Broken::Cancelled { waited: nanos("time_ms", self.time_ms)? })
            }
            other => Err(Error::argument(format!(
                "a body's outcome is a failure, a timeout or cancelled, not {other}"
            ))),
        }
    }

    /// The core's input for one that carries a task on. `job` is what its storage was last asked.
    pub(crate) unsafe fn reply(&self, job: StorageMethod) -> Result<Input> {
        Ok(match self.kind {
            BREAKER_INPUT_REPORT => ending_input(self.attempt, self.outcome, self.time_ms)?,
            BREAKER_INPUT_RESUME => Input::Resume,
            BREAKER_INPUT_CONFIRM => Input::Confirm,
            BREAKER_INPUT_ANSWER => Input::Answer(match self.answer {
                BREAKER_ANSWER_NO => Some(false),
                BREAKER_ANSWER_YES => Some(true),
                BREAKER_ANSWER_FAILED => None,
                other => return Err(Error::unknown("answer", other, "ANSWER")),
            }),
            BREAKER_INPUT_STORED => {
                let Self { text, failures_ms, failure_count, last_ms, .. } = *self;
                // SAFETY: the caller passes a C text and a list of that length, or NULL.
                let reply = unsafe { reply_of(job, text, failures_ms, failure_count, last_ms) }?;
                Input::Stored { method: job, reply }
            }
            other => return Err(Error::unknown("kind", other, "INPUT")),
        })
    }
}
