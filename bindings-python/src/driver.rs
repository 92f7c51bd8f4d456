//! Does what the core's instructions say. Every call, permit, reading and control comes this way.

use libbreaker_core::protocol::{
    Ending, ErrorSource, Input, Instruction, StateMethod, StorageMethod, Task,
};
use libbreaker_core::{Breaker, Broken, Event, Report, StorageReply, Turn};
use pyo3::{PyTraverseError, PyVisit, prelude::*};

use crate::circuit::Circuit;
use crate::errors::{self, is_interruption};
use crate::interpreter::Object;
use crate::plan::Plan;
use crate::{call_info, custom, events, rejection};

/// The Python objects that a task's instructions refer to.
#[derive(Default)]
pub struct Objects {
    /// The error that the latest attempt ended with, or that cancelled the call.
    pub reported: Option<Py<PyAny>>,
    /// The rejection or timeout that the core asked for last.
    pub made: Option<Py<PyAny>>,
    /// What a custom state gave for the running attempt.
    pub token: Option<Py<PyAny>>,
    /// What a custom state gave as its summary.
    pub summary: Option<Py<PyAny>>,
}

impl Objects {
    #[inline]
    pub fn error(&self, source: ErrorSource) -> Option<&Py<PyAny>> {
        match source {
            ErrorSource::Reported => self.reported.as_ref(),
            ErrorSource::Made => self.made.as_ref(),
            _ => None,
        }
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        [&self.reported, &self.made, &self.token].into_iter().try_for_each(|it| visit.call(it))
    }
}

/// Gives a task its input, and does its instructions until the target is to run, the call is to wait,
/// or the task has its result. `plan` is that of a whole call.
///
/// It fails only if it is interrupted, as by Ctrl-C in a listener or by a lack of stack. Even then it
/// does the rest of the instructions and ends the task, which so keeps no slot, lock or event.
#[inline]
pub fn drive(
    circuit: &Bound<'_, Circuit>,
    plan: Option<&Plan>,
    task: &mut Task<'_>,
    objects: &mut Objects,
    input: Input,
) -> PyResult<()> {
    if let Input::Ended { report: Report::Failure { .. }, .. }
    | Input::BodyBroke { how: Broken::Failed, .. } = input
    {
        let name = || class_name(circuit.py(), objects.reported.as_ref()).unwrap_or_default();
        circuit.get().engine.note_error_type(name);
    }
    let (state_lock, storage_error, interruption) = (None, None, None);
    Driver { circuit, plan, objects, state_lock, lock_failed: false, storage_error, interruption }
        .run(task, input)
}

#[inline(never)]
fn class_name(py: Python<'_>, error: Option<&Py<PyAny>>) -> Option<String> {
    Some(error?.bind(py).get_type().name().ok()?.to_string_lossy().into())
}

/// Drives a task that is neither a call nor a permit.
pub fn control(circuit: &Bound<'_, Circuit>, input: Input) -> PyResult<Objects> {
    let mut objects = Objects::default();
    drive(circuit, None, &mut Task::default(), &mut objects, input).map(|()| objects)
}

/// Delivers the events that no task caused, if there are any.
pub fn deliver(circuit: &Bound<'_, Circuit>) -> PyResult<()> {
    if circuit.get().engine.has_events() {
        control(circuit, Input::Deliver)?;
    }
    Ok(())
}

/// Reads the breaker as it is now.
pub fn read<R>(
    circuit: &Bound<'_, Circuit>,
    reading: impl FnOnce(&mut Breaker, &mut Turn) -> R,
) -> PyResult<R> {
    if circuit.get().has_custom {
        control(circuit, Input::Read)?;
    }
    let (result, has_events) = circuit.get().engine.read(|breaker, turn| {
        // The reading itself may find that an open period has ended.
        (reading(breaker, turn), !turn.effects.events.is_empty() || breaker.has_events())
    });
    if has_events {
        control(circuit, Input::Deliver)?;
    }
    Ok(result)
}

struct Driver<'a, 'py> {
    circuit: &'a Bound<'py, Circuit>,
    plan: Option<&'a Plan>,
    objects: &'a mut Objects,
    /// The custom state's lock, while this task holds it.
    state_lock: Option<Object<'py>>,
    /// The wait for that lock was interrupted, so the task ends without the state.
    lock_failed: bool,
    storage_error: Option<Py<PyAny>>,
    /// The first error that must reach the caller.
    interruption: Option<PyErr>,
}

// All but the loop is kept out of line, so that a call with no listener runs through little code.
impl Driver<'_, '_> {
    #[inline]
    fn run(&mut self, task: &mut Task<'_>, input: Input) -> PyResult<()> {
        let (py, engine) = (self.circuit.py(), &self.circuit.get().engine);
        let mut described = false;
        engine.drive(task, input);
        loop {
            // Listeners read `breaker_info` too, so it is attached as soon as the call has its error.
            if !described
                && let Some(ending @ Ending { error, .. }) = task.ending()
                && let Some(error) = self.objects.error(error)
            {
                let (error, command) = (error.bind(py), self.plan.and_then(Plan::command));
                call_info::attach(error, self.circuit.get(), command, &ending, task.bulkhead());
                described = true;
            }
            let interrupted = self.interruption.is_some();
            let reply = match task.next_instruction() {
                Instruction::Run { .. } | Instruction::Wait { .. } if interrupted => {
                    self.objects.reported = None;
                    Ok(Input::Cancel { timed_out: false })
                }
                Instruction::Permit(_) if interrupted => Ok(Input::Abandon),
                Instruction::Run { .. }
                | Instruction::Wait { .. }
                | Instruction::Permit(_)
                | Instruction::Done(_)
                | Instruction::Idle => return self.interruption.take().map_or(Ok(()), Err),
                Instruction::Confirm => Ok(Input::Confirm),
                Instruction::LockState => self.lock_state(),
                Instruction::AskState(method) => self.ask_state(method),
                Instruction::Storage { method, at } => self.call_storage(method, at),
                other => {
                    let done = self.perform(other);
                    self.keep_interruption(done);
                    continue;
                }
            };
            let reply = reply.unwrap_or_else(|error| self.abandon(error));
            engine.drive(task, reply);
        }
    }

    /// Does an instruction that needs no reply.
    #[inline(never)]
    fn perform(&mut self, instruction: Instruction<'_>) -> PyResult<()> {
        let (py, circuit, objects) = (self.circuit.py(), self.circuit, &mut *self.objects);
        let (name, error) = (circuit.get().engine.name(), objects.error(instruction.error()));
        match instruction {
            Instruction::Event(notice) => {
                let store_error = match notice.event {
                    Event::StoreError { message } => match self.storage_error.take() {
                        Some(raised) => Some(raised),
                        None => Some(errors::store(py, message)?),
                    },
                    _ => None,
                };
                events::emit(circuit, &notice, error.or(store_error.as_ref()))?;
            }
            Instruction::Monitor { method, duration, .. } => {
                events::tell_monitor(circuit, method, duration, error)?;
            }
            Instruction::TellState { method, .. } => {
                let token = objects.token.as_ref();
                let value = custom::call_state(circuit, method, token, error)?.map(Bound::unbind);
                match method {
                    StateMethod::TrackStart => objects.token = value,
                    StateMethod::GetSummary => objects.summary = value,
                    _ => {}
                }
            }
            Instruction::UnlockState => self.unlock_state()?,
            Instruction::MakeRejection(rejection) => {
                let summary = objects.summary.take();
                objects.made = Some(errors::rejection(circuit, rejection, summary)?.unbind());
            }
            Instruction::KeepCause { .. } => rejection::keep_cause(circuit, error)?,
            Instruction::MakeTimeout { allowed } => {
                let class = self.plan.and_then(Plan::timeout_class);
                objects.made = Some(errors::timeout(py, name, allowed, class)?.unbind());
            }
            // `Cancel` and `HoldSlot`: an attempt has always ended by the time that it is reported,
            // and `_hedging.py` cancels those that are left when the call ends.
            _ => {}
        }
        Ok(())
    }

    #[inline(never)]
    fn lock_state(&mut self) -> PyResult<Input> {
        if !self.lock_failed {
            self.state_lock =
                custom::lock_state(self.circuit).inspect_err(|_| self.lock_failed = true)?;
        }
        Ok(Input::Answer(Some(self.state_lock.is_some())))
    }

    fn unlock_state(&mut self) -> PyResult<()> {
        self.state_lock.take().map_or(Ok(()), |lock| custom::unlock_state(&lock))
    }

    #[inline(never)]
    fn ask_state(&mut self, method: StateMethod) -> PyResult<Input> {
        let said = custom::call_state(self.circuit, method, None, None)?;
        Ok(Input::Answer(said.map(|said| said.is_truthy()).transpose()?))
    }

    #[inline(never)]
    fn call_storage(&mut self, method: StorageMethod, at: u64) -> PyResult<Input> {
        let py = self.circuit.py();
        let reply = match custom::call_storage(self.circuit, method, at) {
            Ok(reply) => reply,
            Err(error) if is_interruption(error.value(py)) => return Err(error),
            Err(error) => {
                let message = error.to_string();
                self.storage_error = Some(error.into_value(py).into_any());
                StorageReply::Error(message)
            }
        };
        Ok(Input::Stored { method, reply })
    }

    /// Gives up a task whose question has no answer. To guess one could close an open circuit.
    #[inline(never)]
    fn abandon(&mut self, error: PyErr) -> Input {
        self.keep_interruption(Err(error));
        let unlocked = self.unlock_state();
        self.keep_interruption(unlocked);
        Input::Abandon
    }

    #[inline]
    fn keep_interruption(&mut self, result: PyResult<()>) {
        if let Err(error) = result {
            self.interruption.get_or_insert(error);
        }
    }
}
