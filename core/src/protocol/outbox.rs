//! Keeps changes of state in the order that they happened.
//!
//! Listeners run under no lock, so two threads could tell of two changes in either order, and so
//! could a listener that causes one. Therefore one task at a time has the turn to deliver them.
//! Other tasks leave theirs in the breaker's outbox, which that task empties before it ends its turn.

use alloc::{boxed::Box, vec::Vec};

use super::drive::Driver;
use super::task::{Events, Question, Task};
use crate::{Breaker, Event, Turn};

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

impl Driver<'_, '_, '_> {
    /// Takes over the events that the breaker has just made.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn collect(&mut self) {
        let made = &mut self.turn.effects.events;
        if made.is_empty() {
            return;
        }
        if self.task.events.list.is_empty() && !made.iter().any(changes_state) {
            return core::mem::swap(&mut self.task.events.list, made);
        }
        self.collect_each();
    }

    fn collect_each(&mut self) {
        // What is found out before the task has acted is not the doing of its command.
        let caused = self.task.pending().is_none();
        for event in core::mem::take(&mut self.turn.effects.events) {
            if changes_state(&event)
                && !(caused && self.take_turn() && self.outbox().events.is_empty())
            {
                let command = self.task.command.as_deref().filter(|_| caused);
                self.breaker.outbox.get_or_insert_default().add(event, command);
                self.collect_kept();
            } else if ends_call(&event) {
                self.task.events.list.push(event);
            } else if caused {
                self.task.events.list.insert(self.task.events.before_the_end(), event);
            } else {
                self.task.add_kept(event, None);
            }
        }
    }

    /// Takes over the events in the outbox, unless another task will. Once the task has events of
    /// its own, these wait until it has told those.
    pub fn collect_kept(&mut self) {
        let kept = self.task.extras.as_ref().map_or(0, |extras| extras.commands.len());
        if self.breaker.outbox.is_some() && self.take_turn() && self.task.events.list.len() == kept
        {
            for (event, command) in core::mem::take(&mut self.outbox().events) {
                self.task.add_kept(event, command);
            }
        }
    }

    fn outbox(&mut self) -> &mut Outbox {
        self.breaker.outbox.get_or_insert_default()
    }

    fn take_turn(&mut self) -> bool {
        self.task.delivering |= !core::mem::replace(&mut self.outbox().taken, true);
        self.task.delivering
    }

    /// Ends the task's turn, unless more events came while it delivered the last.
    pub fn confirmed(&mut self) {
        self.task.events.released = self.task.events.list.len();
        if self.task.events.list.is_empty() {
            (self.breaker.outbox, self.task.delivering) = (None, false);
        } else {
            self.task.question = Some(Question::Confirm);
        }
    }
}

#[inline]
fn changes_state(event: &Event) -> bool {
    matches!(event, Event::Opened { .. } | Event::HalfOpened | Event::Closed)
}

fn ends_call(event: &Event) -> bool {
    matches!(event, Event::Fallback | Event::Completed { .. })
}

impl Task<'_> {
    fn add_kept(&mut self, event: Event, command: Option<Box<str>>) {
        let index = self.extras().commands.len();
        self.extras().commands.push(command);
        self.events.list.insert(index, event);
    }

    #[inline]
    pub(super) fn forget_told_events(&mut self) {
        if self.events.told == 0 {
            return;
        }
        let told = core::mem::take(&mut self.events.told);
        self.events.released -= told;
        self.events.list.drain(..told);
        if let Some(extras) = &mut self.extras {
            extras.commands.drain(..told.min(extras.commands.len()));
        }
    }
}

impl Events {
    /// Where the events about the call's end begin. Whatever else happens goes before those.
    pub fn before_the_end(&self) -> usize {
        self.list.iter().position(ends_call).unwrap_or(self.list.len())
    }
}
