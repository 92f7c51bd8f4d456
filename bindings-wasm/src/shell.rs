//! Breakers and registries for one thread.

use alloc::rc::{Rc, Weak};
use alloc::{string::String, sync::Arc, task::Wake, vec::Vec};
use core::cell::RefCell;
use core::task::Waker;

use libbreaker_bridge::core::registry::{Config, Draft, Handle, Roster};
use libbreaker_bridge::core::time::Nanos;
use libbreaker_bridge::core::{Breaker, BulkheadSnapshot, Bulkheads, ConfigError, Turn};
use libbreaker_bridge::{Created, Setup, Shell};

use crate::Global;

static WOKEN: Global<RefCell<Vec<u32>>> = Global(RefCell::new(Vec::new()));

pub struct Wasm;

#[derive(Clone)]
pub struct SharedBreaker(Rc<Entry>);

pub struct Entry {
    id: u32,
    manual_clock: bool,
    breaker: RefCell<Breaker>,
    bulkheads: Option<Rc<RefCell<Bulkheads>>>,
}

#[derive(Default)]
pub struct Registry {
    config: RefCell<Arc<Config>>,
    roster: RefCell<Roster<SharedBreaker>>,
    bulkheads: Rc<RefCell<Bulkheads>>,
}

impl Registry {
    /// Gives the breakers that had to make room.
    fn keep(&self, handle: SharedBreaker) -> Vec<u32> {
        let name = handle.0.breaker.borrow().name().clone();
        let size = self.config.borrow().max_breakers();
        let released = self.roster.borrow_mut().insert(name, handle, size);
        released.iter().map(|handle| handle.0.id).collect()
    }
}

impl Shell for Wasm {
    type Breaker = SharedBreaker;
    type Registry = Registry;

    fn create(
        &self,
        name: &str,
        setup: Setup,
        registry: Option<&Registry>,
    ) -> Result<Created<SharedBreaker>, ConfigError> {
        let Setup { id, options, manual_clock, now, seed, .. } = setup;
        let mut breaker = match registry {
            None => Breaker::new(name, options, seed, &mut Turn::new(now, None)),
            Some(Registry { config, bulkheads, .. }) => {
                let bulkheads = &mut *bulkheads.borrow_mut();
                let turn = &mut Turn::new(now, Some(bulkheads));
                Breaker::registered(name, options, config.borrow().clone(), seed, turn)
            }
        }?;
        if setup.custom_state {
            breaker.use_custom_state()?;
        }
        if setup.storage {
            breaker.use_storage()?;
        }
        let bulkheads = registry.map(|registry| registry.bulkheads.clone());
        let handle =
            SharedBreaker(Rc::new(Entry { id, manual_clock, breaker: breaker.into(), bulkheads }));
        let released = registry.map(|registry| registry.keep(handle.clone()));
        Ok(Created { breaker: handle, released: released.unwrap_or_default() })
    }

    fn visit(
        SharedBreaker(entry): &SharedBreaker,
        now: Nanos,
        _: bool,
        action: &mut dyn FnMut(&mut Breaker, &mut Turn),
    ) {
        let mut bulkheads = entry.bulkheads.as_ref().map(|bulkheads| bulkheads.borrow_mut());
        let mut turn = Turn::new(now, bulkheads.as_deref_mut());
        let breaker = &mut *entry.breaker.borrow_mut();
        action(breaker, &mut turn);
        breaker.keep_events(&mut turn);
        turn.effects.wakers.iter().for_each(Waker::wake_by_ref);
    }

    fn waker(&self, task: u32) -> Waker {
        Arc::new(Waiter(task)).into()
    }

    fn has_woken(&self) -> bool {
        !WOKEN.0.borrow().is_empty()
    }

    fn take_woken(&self) -> Vec<u32> {
        WOKEN.0.take()
    }

    fn empty_registry(&self) -> Registry {
        Registry::default()
    }

    fn configure(registry: &Registry, draft: Draft) -> Result<(), ConfigError> {
        let config = Arc::new(draft.finish()?);
        if config.store().is_some() {
            return Err(ConfigError::new("store needs the native addon; this is the wasm engine"));
        }
        let breakers = registry.roster.borrow().members();
        for (SharedBreaker(entry), _) in &breakers {
            entry.breaker.borrow().check_reload(&config)?;
        }
        registry.bulkheads.borrow_mut().configure(&config).iter().for_each(Waker::wake_by_ref);
        for (handle, _) in &breakers {
            Self::visit(handle, 0, true, &mut |breaker, turn| drop(breaker.reload(&config, turn)));
        }
        registry.config.replace(config);
        Ok(())
    }

    fn touch(registry: &Registry, name: &str) -> Option<Vec<u32>> {
        if registry.roster.borrow_mut().get(name).is_some() {
            return None;
        }
        let handle = registry.roster.borrow_mut().recall(name)?;
        Some(registry.keep(handle))
    }

    fn breakers(registry: &Registry, all: bool) -> Vec<u32> {
        let mut breakers = registry.roster.borrow().members();
        breakers.sort_unstable_by_key(|(handle, _)| handle.0.breaker.borrow().name().clone());
        breakers
            .iter()
            .filter(|(_, listed)| all || *listed)
            .map(|(handle, _)| handle.0.id)
            .collect()
    }

    fn bulkheads(registry: &Registry) -> Vec<(String, BulkheadSnapshot)> {
        let config = registry.config.borrow();
        let readings = registry.bulkheads.borrow().snapshot(&config);
        readings.into_iter().map(|(name, reading)| (name.into(), reading)).collect()
    }

    fn clear(registry: &Registry) {
        registry.roster.take();
    }
}

impl Handle for SharedBreaker {
    type Weak = Weak<Entry>;

    fn downgrade(&self) -> Self::Weak {
        Rc::downgrade(&self.0)
    }

    fn upgrade(weak: &Self::Weak) -> Option<Self> {
        weak.upgrade().map(Self)
    }

    fn is_alive(weak: &Self::Weak) -> bool {
        weak.strong_count() > 0
    }

    fn activity(&self) -> Option<u64> {
        self.0.breaker.borrow().activity()
    }

    fn note_time(&self, Self(newest): &Self) {
        if self.0.manual_clock == newest.manual_clock {
            let now = newest.breaker.borrow().last_visit();
            self.0.breaker.borrow_mut().note_time(now);
        }
    }
}

struct Waiter(u32);

impl Wake for Waiter {
    fn wake(self: Arc<Self>) {
        WOKEN.0.borrow_mut().push(self.0);
    }
}
