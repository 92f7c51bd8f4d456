//! The core's protocol, for a binding that carries out the instructions itself.

use std::mem::take;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError, TryLockError, Weak};

use libbreaker_core::protocol::{Input, Instruction, StorageMethod, Task};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Permit, Plan, Report};

use crate::convert::{boxed, cleared, given, period, retries};
use crate::engine::{bound, breaker_t, share, visit};
use crate::error_type::forget_older_type;
use crate::input::*;
use crate::interpreter::{OwnTask, deliver};
use crate::output::{Entry, Writer, breaker_output_t};
use crate::permit::breaker_permit_t;
use crate::protocol_constants::*;
use crate::result::{ending_input, owning_task, plan_of, report_of, with_flags};
use crate::status::{Error, Result, boundary, breaker_status_t, free};
use crate::watcher::Watcher;
use crate::words::{BREAKER_FLAG_BODY, BREAKER_FLAG_HEDGES, BREAKER_FLAG_RETRIES};

/// Carries one call, permit, control or reading at a time, on any breaker that has a binding. It is free when it is
/// new, and again after `BREAKER_INSTRUCTION_PERMIT`, `_FALLBACK`, `_DONE` or `_IDLE`. Until then it keeps its breaker
/// alive. Any thread may drive it, but only one at a time.
pub struct breaker_task_t(Mutex<Progress>);

#[derive(Default)]
struct Progress {
    id: u64,
    task: Task<'static>,
    /// `None` while the task is free.
    engine: Option<Arc<breaker_t>>,
    watcher: Option<Arc<Watcher>>,
    /// The time of the latest visit, from which the times in its list count.
    now: Nanos,
    /// What the storage was last asked.
    job: Option<StorageMethod>,
    /// A permit, or a receipt with each run, is written to the input's `permit`.
    wants_permit: bool,
    abandoned: bool,
    /// Part of the list is still to be written.
    more: bool,
    unwritten_wakes: Vec<u64>,
    /// An instruction that was taken from the task, and whose texts did not fit.
    unwritten: Option<Box<Entry<'static>>>,
    last_output: Handed,
}

/// What an output handed to the binding. Until the next input, the binding may not have seen it.
#[derive(Default)]
struct Handed {
    wakes: Vec<u64>,
    slots: Vec<u32>,
    permit: Option<Permit>,
    /// Whose slots and permit they are.
    engine: Weak<breaker_t>,
}

impl Progress {
    /// Every pointer that the input's kind names must be NULL or valid.
    unsafe fn take_input(&mut self, input: &breaker_input_t) -> Result<()> {
        match input.kind {
            BREAKER_INPUT_ABANDON => {
                // SAFETY: the caller vouches for the permit's memory.
                return unsafe { self.abandon(input.permit) };
            }
            BREAKER_INPUT_CALL..=BREAKER_INPUT_RELEASE
            | BREAKER_INPUT_BODY
            | BREAKER_INPUT_ADOPT_RUNNING => {
                // SAFETY: the caller vouches for the input.
                unsafe { self.begin(input) }?
            }
            _ if self.wants_permit && input.permit.is_null() => return Err(Error::null("permit")),
            BREAKER_INPUT_MORE if self.more => {}
            BREAKER_INPUT_MORE => return Err(Error::argument("the list has no more parts")),
            _ => {
                // SAFETY: the caller vouches for the input.
                let reply = unsafe { input.reply(self.job.unwrap_or(StorageMethod::Clear)) }?;
                let pause = if input.kind == BREAKER_INPUT_REPORT { input.pause()? } else { None };
                if let Some(pause) = pause.filter(|_| self.runs(input.attempt)) {
                    self.task.set_pause(pause);
                }
                if self.more || !self.drive(reply, 0)? {
                    return Err(Error::argument(format!(
                        "the input {} is not what the task's last instruction asked for",
                        input.kind
                    )));
                }
            }
        }
        self.last_output = Handed::default();
        Ok(())
    }

    /// Whether the task waits for the report on this attempt.
    fn runs(&self, attempt: u32) -> bool {
        !self.more && self.task.is_running(attempt)
    }

    unsafe fn begin(&mut self, input: &breaker_input_t) -> Result<()> {
        if self.engine.is_some() || self.more {
            return Err(Error::argument("the task is not free; see it through or abandon it"));
        }
        // SAFETY: the caller's breaker is NULL or a handle.
        let engine = given("breaker", unsafe { input.breaker.as_ref() })?;
        let bound = bound(engine)?;
        // SAFETY: the caller's permit is NULL or a `breaker_permit_t`.
        let take_permit = || unsafe { breaker_permit_t::take(engine, input.permit) };
        let joins = matches!(input.kind, BREAKER_INPUT_CALL | BREAKER_INPUT_START);
        let probe = if joins { input.ticket()? } else { None };
        // With no first input, the lane has done the work or there is none to do.
        let first = match input.kind {
            BREAKER_INPUT_CALL | BREAKER_INPUT_ADOPT | BREAKER_INPUT_ADOPT_RUNNING => {
                let has = |flag| input.flags & flag != 0;
                if has(BREAKER_FLAG_BODY) && input.permit.is_null() {
                    return Err(Error::null("permit"));
                }
                let flags =
                    input.flags & !(BREAKER_FLAG_RETRIES | BREAKER_FLAG_HEDGES | BREAKER_FLAG_BODY);
                let retries =
                    has(BREAKER_FLAG_RETRIES).then(|| retries(input.retries)).transpose()?;
                let first = if input.kind == BREAKER_INPUT_CALL {
                    // SAFETY: the caller's text is NULL or ends with a NUL.
                    let plan = unsafe { plan_of(input.text, input.time_ms) }?;
                    self.task = owning_task(with_flags(plan, flags)?);
                    if has(BREAKER_FLAG_HEDGES) {
                        self.task.allow_hedges();
                    }
                    Input::Begin
                } else {
                    self.adopt(input, with_flags(Plan::default(), flags)?, take_permit)?
                };
                self.wants_permit = has(BREAKER_FLAG_BODY);
                if let Some(retries) = retries {
                    self.task.set_retries(retries);
                }
                Some(first)
            }
            BREAKER_INPUT_START => {
                // SAFETY: as for `take_permit`.
                *given("permit", unsafe { input.permit.as_mut() })? = breaker_permit_t::default();
                self.wants_permit = true;
                let on_lane = engine
                    .enter(false)
                    .map(|entry| entry.permit)
                    .map(|permit| self.task = Task::for_permit(permit));
                on_lane.is_none().then_some(Input::Start)
            }
            BREAKER_INPUT_SETTLE => {
                let (report, permit) = (report_of(input.outcome, input.time_ms)?, take_permit()?);
                (report != Report::Success || !engine.leave_unheard(&permit)).then(|| {
                    self.task = Task::for_permit(permit);
                    Input::Ended { attempt: 1, report }
                })
            }
            BREAKER_INPUT_BODY => {
                let (how, pause, permit) = (input.broken()?, input.pause()?, take_permit()?);
                self.task.set_pause(pause.unwrap_or(0));
                Some(Input::BodyBroke { permit, how })
            }
            BREAKER_INPUT_FALLBACK => Some(Input::RecordFallback),
            BREAKER_INPUT_RESET => Some(Input::Reset),
            BREAKER_INPUT_TRIP => Some(Input::Trip(period(input.time_ms)?)),
            BREAKER_INPUT_READ => Some(Input::Read),
            BREAKER_INPUT_SUMMARY => Some(Input::Summarize),
            BREAKER_INPUT_DELIVER => Some(Input::Deliver),
            _ => bound.release_slot(input.id).then_some(Input::ReleaseSlot),
        };
        if let Some(ticket) = probe {
            self.task.set_probe(ticket);
        }
        // SAFETY: it is a handle, and not NULL.
        self.engine = Some(unsafe { share(input.breaker) });
        first.map_or(Ok(true), |first| self.drive(first, 0)).map(drop)
    }

    /// Makes the task of a call from the lane, and gives its first input. The permit is taken last, so that
    /// a mistake leaves it with the binding.
    fn adopt(
        &mut self,
        input: &breaker_input_t,
        plan: Plan<'static>,
        take_permit: impl FnOnce() -> Result<Permit>,
    ) -> Result<Input> {
        let allowed = input.allowed()?;
        let (first, pause) = if input.kind == BREAKER_INPUT_ADOPT {
            let pause = if allowed.is_some() { input.pause()? } else { None };
            (ending_input(1, input.outcome, input.time_ms)?, pause)
        } else {
            (Input::Resume, None)
        };
        self.task = Task::on_lane(plan, take_permit()?, allowed.unwrap_or(NEVER));
        if let Some(pause) = pause {
            self.task.set_pause(pause);
        }
        Ok(first)
    }

    unsafe fn abandon(&mut self, permit: *mut breaker_permit_t) -> Result<()> {
        let Handed { wakes, mut slots, permit: granted, engine } = take(&mut self.last_output);
        self.unwritten_wakes.extend(wakes);
        (self.abandoned, self.wants_permit) = (true, false);
        let Some(engine) = self.engine.take().or_else(|| engine.upgrade()) else { return Ok(()) };
        let bound = bound(&engine)?;
        slots.retain(|id| bound.release_slot(*id));
        // SAFETY: the caller's permit is NULL or a `breaker_permit_t`.
        let unclaimed = |granted| unsafe { breaker_permit_t::take_back(&engine, permit, granted) };
        if let Some(granted) = granted.filter(|granted| unclaimed(*granted)) {
            self.task = Task::for_permit(granted);
        }
        self.engine = Some(engine);
        self.drive(Input::Abandon, slots.len()).map(drop)
    }

    /// Gives the core an input, once `slots` held slots are freed. False if it is out of turn.
    fn drive(&mut self, input: Input, slots: usize) -> Result<bool> {
        let Self { id, task, watcher, engine: Some(engine), .. } = self else { return Ok(false) };
        let binding = &bound(engine)?.binding;
        if input == Input::Resume && watcher.is_none() {
            let (binding, id) = (binding.clone(), *id);
            task.set_waker(watcher.insert(Watcher::new(move || binding.wake(id))).clone().into());
        }
        let cancels = matches!(input, Input::Cancel { .. } | Input::Abandon);
        forget_older_type(engine, &input);
        self.now = engine.time().now();
        let (taken, wakers) = visit(engine, self.now, |breaker, unix_ms, turn| {
            (0..slots).for_each(|_| breaker.end_overrun(turn));
            let taken = breaker.drive(task, input, unix_ms, turn);
            match watcher {
                Some(watcher) if taken && cancels => watcher.mute(),
                Some(watcher) => watcher.withdraw(task, turn),
                None => {}
            }
            (taken, take(&mut turn.effects.wakers))
        });
        if !wakers.is_empty() {
            self.unwritten_wakes.extend(binding.collect_wakes(wakers));
        }
        Ok(taken)
    }

    /// Writes as much of the list as fits, and says whether that was all of it.
    unsafe fn write(&mut self, writer: &mut Writer, permit: *mut breaker_permit_t) -> Result<bool> {
        let fitting = self.unwritten_wakes.iter().take_while(|id| writer.add(&Entry::wake(**id)));
        let fitting = fitting.count();
        if fitting > 0 {
            self.last_output.wakes.extend(self.unwritten_wakes.drain(..fitting));
        }
        let running = if self.wants_permit { self.task.permit() } else { None };
        while !writer.is_full() {
            let engine = self.engine.as_ref();
            let (mut entry, is_last) = match self.unwritten.take() {
                Some(entry) => (*entry, false),
                None => {
                    let instruction = self.task.next_instruction();
                    match instruction {
                        Instruction::Storage { method, .. } => self.job = Some(method),
                        Instruction::Permit(granted) => self.last_output.permit = Some(granted),
                        Instruction::KeepCause { .. } if !keeps_causes(engine) => continue,
                        _ => {}
                    }
                    let name = engine.filter(|_| writer.wants_texts()).map(|it| &**it.name());
                    (Entry::new(instruction, name, self.now), instruction.is_last())
                }
            };
            let flat = &mut entry.instruction;
            match (flat.kind, engine, self.last_output.permit) {
                (BREAKER_INSTRUCTION_HOLD_SLOT, Some(engine), _) => {
                    let slot = bound(engine)?.hold_slot();
                    flat.id = slot.into();
                    self.last_output.slots.push(slot);
                    self.last_output.engine = Arc::downgrade(engine);
                }
                (BREAKER_INSTRUCTION_PERMIT, Some(engine), Some(granted)) => {
                    // SAFETY: the caller's permit is NULL or a `breaker_permit_t`.
                    let place = given("permit", unsafe { permit.as_mut() })?;
                    *place = breaker_permit_t::new(engine, granted);
                    self.last_output.engine = Arc::downgrade(engine);
                }
                (BREAKER_INSTRUCTION_RUN, Some(engine), _) if self.wants_permit => {
                    // SAFETY: as above.
                    let place = given("permit", unsafe { permit.as_mut() })?;
                    *place =
                        running.map(|it| breaker_permit_t::new(engine, it)).unwrap_or_default();
                }
                (BREAKER_INSTRUCTION_FALLBACK, ..) if self.abandoned => {
                    flat.kind = BREAKER_INSTRUCTION_DONE;
                }
                _ => {}
            }
            // Only an instruction with texts can be left over, and those above are safe to repeat or have none.
            if !writer.add(&entry) {
                // The task gives the last one again by itself.
                self.unwritten = (!is_last).then(|| Box::new(entry.into_owned()));
                break;
            }
            if is_last {
                if (BREAKER_INSTRUCTION_PERMIT..=BREAKER_INSTRUCTION_IDLE)
                    .contains(&entry.instruction.kind)
                {
                    (self.task, self.watcher, self.engine) = Default::default();
                    (self.wants_permit, self.abandoned) = (false, false);
                }
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn keeps_causes(engine: Option<&Arc<breaker_t>>) -> bool {
    engine.and_then(|it| it.host.bound.as_ref()).is_some_and(|bound| bound.binding.keeps_causes)
}

impl Drop for Progress {
    fn drop(&mut self) {
        let Some(engine) = self.engine.take() else { return };
        self.watcher.iter().for_each(|watcher| watcher.mute());
        let mut task = OwnTask::new(take(&mut self.task));
        task.run(&engine, Input::Abandon);
        if task.notes.slot_held_until.is_some() {
            engine.read(|breaker, turn| breaker.end_overrun(turn));
        }
        if let Ok(bound) = bound(&engine) {
            self.unwritten_wakes.iter().for_each(|id| bound.binding.wake(*id));
        }
        deliver(&engine);
    }
}

/// Replaces the kinds of event that the breaker's binding hears: `BREAKER_EVENT_` bits, 0, or `BREAKER_EVENT_ALL`.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_events_hear(breaker: Option<&breaker_t>, kinds: u64) -> breaker_status_t {
    boundary(|| {
        let engine = given("breaker", breaker)?;
        bound(engine)?.kinds.store(kinds, Relaxed);
        engine.update_audience();
        Ok(())
    })
}

/// Makes a task. `id`, which is not 0, is your name for it in wakes.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_task_create(
    id: u64,
    out: Option<&mut *mut breaker_task_t>,
) -> breaker_status_t {
    boundary(|| {
        let out = cleared(out)?;
        if id == 0 {
            return Err(Error::argument("the id of a task must not be 0"));
        }
        let mut progress = Progress::default();
        progress.id = id;
        *out = boxed(breaker_task_t(Mutex::new(progress)));
        Ok(())
    })
}

/// Gives the task an input, and writes what to do next, in order. The last instruction of a list says which input
/// comes next. A listener or a target that uses a breaker meanwhile needs a task and an output of its own.
///
/// Returns `BREAKER_OK` whenever it gives instructions: a call's own status is the `detail` of its last. On an error
/// nothing has happened. It calls none of the binding's callbacks, except `release` and a clock's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn breaker_task_drive(
    task: Option<&breaker_task_t>,
    input: *const breaker_input_t,
    output: *mut breaker_output_t,
) -> breaker_status_t {
    boundary(|| {
        // SAFETY: each is NULL, or as long as its `size` says, and the caller's until we return.
        let (mut writer, input) = unsafe { (Writer::new(output)?, breaker_input_t::read(input)?) };
        let mut progress = given("task", task)?.0.try_lock().or_else(|error| match error {
            TryLockError::Poisoned(poisoned) => Ok(PoisonError::into_inner(poisoned)),
            TryLockError::WouldBlock => Err(Error::argument("the task is being driven already")),
        })?;
        // SAFETY: the header asks for valid pointers in the fields that the input's kind names.
        progress.more = unsafe {
            progress.take_input(&input)?;
            !progress.write(&mut writer, input.permit)?
        };
        writer.finish(progress.more);
        Ok(())
    })
}

/// Frees the task. If it is not free it is abandoned, and its events go unheard. A permit or a held slot stays yours.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_task_free(task: Option<Box<breaker_task_t>>) {
    free(task);
}
