//! The one loop that carries out the core's instructions, for every function but those of tasks.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed, Ordering::SeqCst};

use libbreaker_core::protocol::{
    Audience, Ending, Injection, Input, Instruction, Notice, StorageMethod, Task,
};
use libbreaker_core::time::Nanos;
use libbreaker_core::{Breaker, Event, Permit, Rejection, Report, StorageReply, Turn};
use libbreaker_host::{Exit, Host};

use crate::engine::{Extras, breaker_t};
use crate::error_type::forget_older_type;
use crate::event::EventCopy;

/// Whether events from a store are no longer delivered.
pub(crate) static MUTED: AtomicBool = AtomicBool::new(false);

impl Host for Extras {
    fn audience(&self) -> Audience {
        let registry = self.registry.as_deref();
        match &self.bound {
            Some(bound) => bound.audience(registry.map_or(0, |all| all.kinds.load(Relaxed))),
            None => {
                let of_registry = registry.map(|all| all.listeners.audience());
                self.listeners.audience().union(of_registry.unwrap_or_default())
            }
        }
    }

    fn changed(engine: &Arc<breaker_t>) {
        if !MUTED.load(SeqCst) {
            deliver(engine);
        }
    }
}

/// The instruction at which the loop hands back to its caller.
#[derive(Clone, Copy)]
pub(crate) enum Stop {
    Run { attempt: u32, until: Nanos, probe: Option<u64> },
    Wait { until: Nanos, delay: bool },
    Permit(Permit),
    Done(Ending),
    Idle,
}

impl Stop {
    #[inline]
    pub fn ending(self) -> Option<Ending> {
        let Self::Done(ending) = self else { return None };
        Some(ending)
    }
}

/// An instruction that borrows nothing from its task, so that it can be done under no lock.
pub(crate) enum Action {
    Tell(Box<EventCopy>),
    Store(StorageMethod, u64),
    Reply(Input),
    Skip,
    Stop(Stop),
}

/// What the instructions so far have left for the function's result.
#[derive(Default)]
pub(crate) struct Notes {
    pub rejection: Option<Rejection>,
    pub slot_held_until: Option<Nanos>,
    /// The latest attempt failed or timed out in place of its target.
    pub injected: bool,
    /// The latest list ended with a wait. In an injected delay, the call has a permit all the same.
    pub waits: bool,
    /// The number of the latest attempt that has lost time to an injected delay, or 0.
    pub delayed: u32,
}

impl Action {
    #[inline(always)]
    pub fn next(engine: &breaker_t, task: &mut Task, notes: &mut Notes) -> Self {
        match task.next_instruction() {
            Instruction::Event(notice) => return Self::Tell(EventCopy::new(engine.name(), notice)),
            Instruction::Storage { method, at } => return Self::Store(method, at),
            // A binding that uses `breaker_state_observe` calls its state itself.
            Instruction::LockState => return Self::Reply(Input::Answer(Some(false))),
            Instruction::Confirm => return Self::Reply(Input::Confirm),
            Instruction::Run { attempt, until, probe, injection, .. } => {
                (notes.injected, notes.waits) = (injection != Injection::None, false);
                // The caller never sees such an attempt, so it needs no code for one.
                let report = match injection {
                    Injection::Failure => Report::Failure { retry_after: None, retry: true },
                    Injection::Timeout => Report::TimedOut { retry: true, runs_on: false },
                    _ => return Self::Stop(Stop::Run { attempt, until, probe }),
                };
                return Self::Reply(Input::Ended { attempt, report });
            }
            Instruction::Wait { until, delay } => {
                notes.waits = true;
                if let Some(call) = task.call().filter(|call| call.permit().is_some()) {
                    notes.delayed = call.attempts();
                }
                return Self::Stop(Stop::Wait { until, delay });
            }
            Instruction::Permit(permit) => return Self::Stop(Stop::Permit(permit)),
            Instruction::Done(ending) => return Self::Stop(Stop::Done(ending)),
            Instruction::Idle => return Self::Stop(Stop::Idle),
            Instruction::MakeRejection(rejection) => notes.rejection = Some(*rejection),
            Instruction::HoldSlot { until, .. } => notes.slot_held_until = Some(until),
            // These functions have no monitor, no error values and no way to stop a target.
            _ => {}
        }
        Self::Skip
    }
}

/// A way to reach a task: directly, or under a lock if other threads can reach it too.
pub(crate) trait TaskAccess {
    fn next(&mut self, engine: &breaker_t) -> Action;

    /// False if the task cannot take the input now.
    fn give(&mut self, engine: &breaker_t, input: Input) -> bool;
}

/// A task that only the running function can reach.
#[derive(Default)]
pub(crate) struct OwnTask<'a> {
    pub task: Task<'a>,
    pub notes: Notes,
}

impl<'a> OwnTask<'a> {
    #[inline]
    pub fn new(task: Task<'a>) -> Self {
        Self { task, notes: Notes::default() }
    }

    /// Gives the task an input that it expects, and follows its instructions.
    #[inline]
    pub fn run(&mut self, engine: &breaker_t, input: Input) -> Stop {
        self.give(engine, input);
        follow(engine, self)
    }
}

impl TaskAccess for OwnTask<'_> {
    #[inline(always)]
    fn next(&mut self, engine: &breaker_t) -> Action {
        Action::next(engine, &mut self.task, &mut self.notes)
    }

    #[inline]
    fn give(&mut self, engine: &breaker_t, input: Input) -> bool {
        forget_older_type(engine, &input);
        engine.drive(&mut self.task, input)
    }
}

/// Does a task's instructions, up to one that only the caller can do.
#[inline(always)]
pub(crate) fn follow(engine: &breaker_t, task: &mut impl TaskAccess) -> Stop {
    loop {
        match task.next(engine) {
            Action::Stop(stop) => return stop,
            Action::Skip => {}
            Action::Reply(input) => _ = task.give(engine, input),
            Action::Store(method, at) => store(engine, task, method, at),
            Action::Tell(event) => tell(engine, &event),
        }
    }
}

fn tell(engine: &breaker_t, event: &EventCopy) {
    event.tell(&engine.host.listeners);
    engine.host.registry.iter().for_each(|all| event.tell(&all.listeners));
}

/// Counts a success on the lane and tells the listeners. If this is false, nothing has happened.
#[inline(always)]
pub(crate) fn leave_lane(engine: &breaker_t, permit: &Permit, allowance: Nanos) -> bool {
    let exit = engine.leave(permit, allowance);
    if let Exit::Heard(took) = exit {
        let event = Event::Success { duration: Some(took) };
        tell(engine, &EventCopy::new(engine.name(), Notice::on_lane(&event)));
    }
    exit != Exit::Shut
}

#[cold]
fn store(engine: &breaker_t, task: &mut impl TaskAccess, method: StorageMethod, at: u64) {
    let reply = match &engine.host.storage {
        Some(storage) => storage.ask(method, at),
        None => StorageReply::Error("the task was freed before its storage job".into()),
    };
    let input = Input::Stored { method, reply };
    // Another user of the task may have gone on without this reply, which the breaker still needs.
    if !task.give(engine, input.clone()) {
        control(engine, input);
    }
}

/// Does something that is no call, on a task of its own.
pub(crate) fn control(engine: &breaker_t, input: Input) {
    OwnTask::default().run(engine, input);
}

/// Delivers the events that no task has caused, or has the breaker's binding do so.
pub(crate) fn deliver(engine: &breaker_t) {
    if engine.has_events() {
        match &engine.host.bound {
            Some(bound) => bound.binding.notify_events(std::ptr::from_ref(engine).cast()),
            None => control(engine, Input::Deliver),
        }
    }
}

/// Reads the breaker, once it is up to date with its storage.
pub(crate) fn read<R>(engine: &breaker_t, reading: impl FnOnce(&mut Breaker, &mut Turn) -> R) -> R {
    if engine.host.storage.is_some() {
        control(engine, Input::Read);
    }
    let (result, made_events) =
        engine.read(|breaker, turn| (reading(breaker, turn), !turn.effects.events.is_empty()));
    if made_events {
        deliver(engine);
    }
    result
}
