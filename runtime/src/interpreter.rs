//! Visits to the core, with a breaker's listeners, custom state and storage brought in around them.

use std::sync::Arc;

use libbreaker_core::{Breaker as Core, Event as CoreEvent, Heard, Permit, Rejection, Turn};

use crate::event::{self, Subject};
use crate::listeners::Listeners;
use crate::state::{Held, SharedState, Token};
use crate::{Breaker, Event, Options, Rejected, Storage, storage};
use libbreaker_host::{Engine, Host};

/// The user's code that a breaker holds.
pub(crate) struct Hooks {
    pub listeners: Listeners,
    registry: Option<Arc<Listeners>>,
    state: Option<Arc<SharedState>>,
    storage: Option<Arc<dyn Storage>>,
}

impl Hooks {
    pub fn new(options: Options, registry: Option<Arc<Listeners>>) -> Self {
        let listeners = Listeners::default();
        if let Some(monitor) = options.monitor {
            listeners.add(Heard::MONITOR, move |event| event::tell(&*monitor, event));
        }
        Self { listeners, registry, state: options.state, storage: options.storage }
    }
}

impl Host for Hooks {
    fn heard(&self) -> Heard {
        let shared = self.registry.as_ref().map_or(0, |registry| registry.heard().0);
        Heard(self.listeners.heard().0 | shared)
    }

    fn exchanged(engine: &Arc<Engine<Self>>, events: Vec<CoreEvent>) {
        Breaker(engine.clone()).tell(&events, Subject::default());
    }
}

/// What a visit means to a custom state.
pub(crate) enum Errand<'a> {
    Read,
    Reset,
    /// The action may admit an attempt. It then gives the permit, and the token is left here.
    Admit(&'a mut Option<Token>),
    Settle(Option<Token>, Subject<'a>),
}

impl Breaker {
    /// Brings a new breaker up to date with its listeners and storage.
    pub(crate) fn ready(self) -> Self {
        self.listen();
        if self.0.host.storage.is_some() {
            self.read(|_, _| ());
        }
        self
    }

    /// Tells the core which events are heard.
    pub(crate) fn listen(&self) {
        // Asked inside the visit, so that an older answer cannot overwrite a newer one.
        self.0.visit(|core, _| core.listen(self.0.host.heard()));
    }

    /// A visit that belongs to no call.
    pub(crate) fn read<R>(&self, action: impl FnOnce(&mut Core, &mut Turn) -> R) -> R {
        let (result, events) = self.visit(Errand::Read, |core, turn| (action(core, turn), None));
        self.tell(&events, Subject::default());
        result
    }

    /// The caller passes the events to [`Self::tell`], once it knows their error.
    #[inline]
    pub(crate) fn visit<R>(
        &self,
        errand: Errand<'_>,
        action: impl FnOnce(&mut Core, &mut Turn) -> (R, Option<Permit>),
    ) -> (R, Vec<CoreEvent>) {
        if let Some(storage) = &self.0.host.storage {
            return self.visit_with_storage(&**storage, action);
        }
        if let Some(held) = self.custom_state() {
            return self.visit_with_state(held, errand, action);
        }
        let (result, effects) = self.0.visit(|core, turn| action(core, turn).0);
        (result, effects.events)
    }

    #[cold]
    fn visit_with_storage<R>(
        &self,
        storage: &dyn Storage,
        action: impl FnOnce(&mut Core, &mut Turn) -> (R, Option<Permit>),
    ) -> (R, Vec<CoreEvent>) {
        let mut events = self.serve(storage);
        let ((result, _), effects) = self.0.visit(action);
        events.extend(effects.events);
        insert_changes(&mut events, self.serve(storage));
        (result, events)
    }

    fn serve(&self, storage: &dyn Storage) -> Vec<CoreEvent> {
        let (mut events, unix_ms) = (Vec::new(), || self.0.time().unix_ms());
        while let (Some(job), _) = self.0.visit(|core, turn| core.storage_job(unix_ms(), turn)) {
            let reply = storage::perform(storage, job);
            let answered =
                self.0.visit(|core, turn| core.storage_reply(job, reply, unix_ms(), turn));
            events.extend(answered.1.events);
        }
        events
    }

    #[cold]
    fn visit_with_state<R>(
        &self,
        mut held: Held<'_>,
        errand: Errand<'_>,
        action: impl FnOnce(&mut Core, &mut Turn) -> (R, Option<Permit>),
    ) -> (R, Vec<CoreEvent>) {
        let state = &mut **held.state;
        if let Errand::Reset = errand {
            state.close();
        }
        let opened = state.opened();
        let refusing = opened && matches!(errand, Errand::Admit(_)) && state.refusing();
        let ((result, permit), mut effects) = self.0.visit(|core, turn| {
            core.observe(opened, refusing, turn);
            action(core, turn)
        });
        match (errand, effects.judged) {
            (Errand::Admit(token), _) if permit.and_then(|permit| permit.ticket()).is_some() => {
                *token = state.start();
            }
            (Errand::Settle(Some(token), subject), Some(outcome)) => {
                state.end(token, outcome, subject.error.unwrap_or(&"the caller gave up"));
            }
            _ => return (result, effects.events),
        }
        let opened = state.opened();
        let (_, observed) = self.0.visit(|core, turn| core.observe(opened, false, turn));
        insert_changes(&mut effects.events, observed.events);
        (result, effects.events)
    }

    #[inline]
    pub(crate) fn custom_state(&self) -> Option<Held<'_>> {
        self.0.host.state.as_ref()?.lock()
    }

    #[inline]
    pub(crate) fn rejected(&self, rejection: Rejection) -> Rejected {
        let custom = self.custom_state().and_then(|held| held.state.describe());
        Rejected { breaker: self.0.name().clone(), rejection, custom: custom.map(Box::from) }
    }

    #[inline]
    pub(crate) fn tell(&self, events: &[CoreEvent], subject: Subject<'_>) {
        if !events.is_empty() {
            self.tell_each(events, subject);
        }
    }

    fn tell_each(&self, events: &[CoreEvent], subject: Subject<'_>) {
        let Hooks { listeners, registry, .. } = &self.0.host;
        let bulkhead = registry.as_ref().and_then(|_| {
            self.0.visit_at(0, |core, _| core.settings().bulkhead().map(String::from)).0
        });
        for source in events {
            let rejected;
            let mut event = Event::new(source, self.name(), bulkhead.as_deref(), subject);
            if let CoreEvent::Rejected { rejection, .. } = source {
                rejected = self.rejected(*rejection);
                event.error = Some(&rejected);
            }
            listeners.tell(&event);
            registry.iter().for_each(|registry| registry.tell(&event));
        }
    }
}

/// A change of state is told before the end of the call that caused it.
fn insert_changes(events: &mut Vec<CoreEvent>, changes: Vec<CoreEvent>) {
    let ends = |event| matches!(event, &CoreEvent::Fallback | &CoreEvent::Completed { .. });
    let at = events.iter().position(ends).unwrap_or(events.len());
    events.splice(at..at, changes);
}
