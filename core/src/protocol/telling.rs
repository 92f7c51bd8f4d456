//! Turns events into instructions for the monitor and the listeners, and keeps changes of state in
//! the order that they happened.
//!
//! Listeners run under no lock, so two threads could tell of two changes in either order, and so
//! could a listener that causes one. Therefore one task at a time has the turn to deliver them.
//! Other tasks leave theirs in the breaker's outbox, which that task empties before it ends its turn.

use alloc::{boxed::Box, vec::Vec};

use super::drive::Driver;
use super::instruction::Instruction;
use super::task::{Cause, Item, Items, Question};
use super::words::{ErrorSource, MonitorMethod};
use crate::{Breaker, Event, State, Turn};

/// Events that may wait for a listener that hangs. Then the older half is dropped.
const BACKLOG: usize = 100_000;

/// The events of a breaker that wait to be delivered.
#[derive(Debug, Default)]
pub(crate) struct Outbox {
    /// Each with the command that caused it.
    events: Vec<(Event, Option<Box<str>>)>,
    /// Some task has the turn to deliver.
    taken: bool,
}

impl Outbox {
    fn add(&mut self, event: Event, command: Option<&str>) {
        if self.events.len() == BACKLOG {
            self.events.drain(..BACKLOG / 2);
        }
        self.events.push((event, command.map(Box::from)));
    }
}

impl Breaker {
    /// Keeps the events of a visit that no task made, such as a change of options or an exchange
    /// with the store, for the next task to deliver. Call it before letting go of the breaker.
    pub fn keep_events(&mut self, turn: &mut Turn) {
        for event in core::mem::take(&mut turn.effects.events) {
            self.outbox.get_or_insert_default().add(event, None);
        }
    }

    /// Whether events wait for [`Input::Deliver`](super::Input::Deliver).
    pub fn has_events(&self) -> bool {
        self.outbox.as_ref().is_some_and(|outbox| !outbox.taken)
    }
}

/// The errors that the events of one visit carry.
#[derive(Clone, Copy)]
pub(super) struct Errors {
    /// The number of the latest attempt.
    pub attempt: u32,
    /// The attempt gave a value, so it can have failed only by being late.
    pub late: bool,
    /// The error that the call ends with.
    pub call: ErrorSource,
}

impl Errors {
    pub const NONE: Self = Self { attempt: 0, late: false, call: ErrorSource::None };

    pub fn of_failure(self) -> ErrorSource {
        if self.late { ErrorSource::Made } else { ErrorSource::Reported }
    }

    fn of(self, event: &Event) -> ErrorSource {
        match event {
            Event::Failure { .. } => self.of_failure(),
            Event::Ignored { .. } if self.late => ErrorSource::None,
            Event::Ignored { .. } | Event::Retry { .. } => ErrorSource::Reported,
            Event::Rejected { .. } => ErrorSource::Made,
            Event::Fallback | Event::Completed { .. } => self.call,
            Event::StoreError { .. } => ErrorSource::Storage,
            _ => ErrorSource::None,
        }
    }
}

impl Driver<'_, '_, '_> {
    /// Takes over the events that the breaker has just made.
    #[inline]
    pub fn collect(&mut self, errors: Errors) {
        if !self.turn.effects.events.is_empty() {
            self.collect_each(errors);
        }
    }

    fn collect_each(&mut self, errors: Errors) {
        // What is found out before the task has acted is not the doing of its command.
        let caused = self.task.pending.is_none();
        for event in core::mem::take(&mut self.turn.effects.events) {
            let changes = matches!(event, Event::Opened { .. } | Event::HalfOpened | Event::Closed);
            if changes && !self.take_turn() {
                let command = self.task.command.as_deref().filter(|_| caused);
                self.breaker.outbox.get_or_insert_default().add(event, command);
            } else {
                self.add(event, errors, if caused { Cause::Own } else { Cause::Other(None) });
            }
        }
    }

    /// Takes over the events in the outbox, unless another task will.
    #[inline]
    pub fn collect_kept(&mut self) {
        if self.breaker.outbox.is_some() && self.take_turn() {
            let outbox = self.breaker.outbox.get_or_insert_default();
            for (event, command) in core::mem::take(&mut outbox.events) {
                self.add(event, Errors::NONE, Cause::Other(command));
            }
        }
    }

    fn take_turn(&mut self) -> bool {
        let outbox = self.breaker.outbox.get_or_insert_default();
        self.task.delivering |= !core::mem::replace(&mut outbox.taken, true);
        self.task.delivering
    }

    /// Ends the task's turn, unless more events came while it delivered the last.
    pub fn confirmed(&mut self) {
        self.task.items.release_all();
        if self.task.items.list.is_empty() {
            (self.breaker.outbox, self.task.delivering) = (None, false);
        } else {
            self.task.question = Some(Question::Confirm);
        }
    }

    fn add(&mut self, event: Event, errors: Errors, cause: Cause) {
        let (audience, items) = (self.breaker.audience(), &mut self.task.items);
        let logged = match event {
            Event::Success { duration } => Some((MonitorMethod::LogSuccess, duration)),
            Event::Failure { duration, .. } => Some((MonitorMethod::LogFailure, duration)),
            Event::Opened { from: State::Closed, .. } => Some((MonitorMethod::LogOpened, None)),
            Event::Closed => Some((MonitorMethod::LogClosed, None)),
            _ => None,
        };
        if let Some((method, duration)) = logged.filter(|(method, _)| audience.monitors(*method)) {
            let (duration, error) = (duration.unwrap_or(0), ErrorSource::None);
            items.add_instruction(Instruction::Monitor { method, duration, error }, false);
        }
        if audience.hears(event.kind()) {
            let closes = matches!(event, Event::Fallback | Event::Completed { .. });
            let attempt =
                errors.attempt.saturating_sub(matches!(event, Event::Retry { .. }).into());
            self.task.unmade |= matches!(event, Event::Rejected { .. });
            items.add(Item::Event { attempt, error: errors.of(&event), event, cause }, closes);
        }
    }
}

impl Items {
    /// `closes` says that the item tells of the call's end.
    fn add(&mut self, item: Item, closes: bool) {
        self.list.insert(self.list.len() - if closes { 0 } else { self.closing }, item);
        self.closing += usize::from(closes);
    }

    pub fn add_instruction(&mut self, instruction: Instruction<'static>, closes: bool) {
        self.add(Item::Other(instruction), closes);
    }

    #[inline]
    pub fn release_all(&mut self) {
        (self.released, self.closing) = (self.list.len(), 0);
    }

    pub fn release_all_but_closing(&mut self) {
        self.released = self.list.len() - self.closing;
    }

    #[inline]
    pub fn forget_taken(&mut self) {
        if self.taken > 0 {
            self.list.drain(..self.taken);
            self.released -= core::mem::take(&mut self.taken);
        }
    }
}
