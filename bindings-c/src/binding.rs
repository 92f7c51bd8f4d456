//! A binding that serves a breaker's listeners, monitor, state and storage itself, through tasks.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::task::Waker;

use libbreaker_core::protocol::Audience;
use libbreaker_host::{Guarded, Rank};

use crate::convert::{Context, breaker_context_fn, given, sized};
use crate::status::{Error, Result};
use crate::words::*;

/// `breaker_t` in the header. Its definition in Rust needs this module.
pub enum OpaqueBreaker {}

/// That a task is woken, or else that a breaker has events to deliver.
#[repr(C)]
pub struct breaker_notice_t {
    pub size: usize,
    /// The id of a task to resume. If it is 0, give `BREAKER_INPUT_DELIVER` for `breaker` to a task.
    pub woken: u64,
    /// Lent, and NULL with `woken`.
    pub breaker: *const OpaqueBreaker,
}

/// Hears what happens outside `breaker_task_drive`: on the library's thread for a store, or in a function such as
/// `breaker_configure`. Breakers that have the same function share one numbering of tasks.
pub type breaker_notify_fn =
    Option<extern "C" fn(context: *mut c_void, notice: *const breaker_notice_t)>;

/// What a binding does for a breaker.
#[repr(C)]
pub struct breaker_binding_t {
    /// Set this to `sizeof(breaker_binding_t)`.
    pub size: usize,
    /// The kinds of event that it hears from the start, as for `breaker_events_hear`.
    pub kinds: u64,
    /// The bit `1 << method` for each `BREAKER_MONITOR_METHOD_` constant that it hears.
    pub monitor_methods: u32,
    /// Any of `BREAKER_FLAG_STATE`, `BREAKER_FLAG_STORAGE` and `BREAKER_FLAG_CAUSES`.
    pub flags: breaker_flags_t,
    pub notify: breaker_notify_fn,
    pub release: breaker_context_fn,
    pub context: *mut c_void,
}

/// A checked `breaker_binding_t`. Every breaker made from the same options shares it.
pub(crate) struct Binding {
    kinds: u64,
    monitor_methods: u32,
    pub has_state: bool,
    pub has_storage: bool,
    pub keeps_causes: bool,
    notify: extern "C" fn(*mut c_void, *const breaker_notice_t),
    context: Context,
}

thread_local! {
    /// Inside [`Binding::collect_wakes`]: the address of the binding's `notify`, and the tasks woken so far.
    static COLLECTED: RefCell<(usize, Vec<u64>)> = const { RefCell::new((0, Vec::new())) };
    static LATEST: RefCell<Weak<Binding>> = const { RefCell::new(Weak::new()) };
}

impl Binding {
    pub unsafe fn new(binding: *const breaker_binding_t) -> Result<Self> {
        // SAFETY: the caller's struct is NULL, or as long as its `size` says.
        let given_binding = unsafe { sized("binding", binding) }?;
        let breaker_binding_t { kinds, monitor_methods, flags, notify, .. } = given_binding;
        let context = Context(given_binding.context, given_binding.release);
        if flags & !(BREAKER_FLAG_STATE | BREAKER_FLAG_STORAGE | BREAKER_FLAG_CAUSES) != 0 {
            let mistake =
                format!("flags takes BREAKER_FLAG_STATE, _STORAGE and _CAUSES, not {flags}");
            return Err(Error::argument(mistake));
        }
        let [has_state, has_storage, keeps_causes] =
            [BREAKER_FLAG_STATE, BREAKER_FLAG_STORAGE, BREAKER_FLAG_CAUSES].map(|f| flags & f != 0);
        let notify = given("notify", notify)?;
        Ok(Self { kinds, monitor_methods, has_state, has_storage, keeps_causes, notify, context })
    }

    /// A binding declares itself anew for each breaker, mostly in the same words, and one copy will do.
    /// One with a `release` stays apart, so that it is released when its own breakers are gone.
    pub fn shared(self) -> Arc<Self> {
        let fields = |it: &Self| {
            let callback = (it.notify as usize, it.context.0, it.context.1.is_some());
            (it.kinds, it.monitor_methods, it.has_state, it.has_storage, it.keeps_causes, callback)
        };
        let latest = LATEST.try_with(|latest| latest.borrow().upgrade()).ok().flatten();
        let same = latest.filter(|it| self.context.1.is_none() && fields(it) == fields(&self));
        same.unwrap_or_else(|| {
            let made = Arc::new(self);
            let _ = LATEST.try_with(|latest| latest.replace(Arc::downgrade(&made)));
            made
        })
    }

    pub fn notify_events(&self, breaker: *const OpaqueBreaker) {
        let size = size_of::<breaker_notice_t>();
        (self.notify)(self.context.0, &breaker_notice_t { size, woken: 0, breaker });
    }

    /// Tells the binding that its task is woken: in this thread's next list if there is one to come.
    pub fn wake(&self, woken: u64) {
        let collected = COLLECTED.try_with(|collected| {
            let (notify, tasks) = &mut *collected.borrow_mut();
            (*notify == self.notify as usize).then(|| tasks.push(woken))
        });
        if collected != Ok(Some(())) {
            let (size, breaker) = (size_of::<breaker_notice_t>(), std::ptr::null());
            (self.notify)(self.context.0, &breaker_notice_t { size, woken, breaker });
        }
    }

    /// Wakes the wakers, and gives the ids of this binding's tasks among them in place of notices.
    pub fn collect_wakes(&self, wakers: Vec<Waker>) -> Vec<u64> {
        let outer = COLLECTED.try_with(|cell| cell.replace((self.notify as usize, Vec::new())));
        wakers.into_iter().for_each(Waker::wake);
        outer.map(|outer| COLLECTED.replace(outer).1).unwrap_or_default()
    }
}

/// A binding's part of one breaker.
pub(crate) struct Bound {
    pub binding: Arc<Binding>,
    pub kinds: AtomicU64,
    /// The latest id given to a held slot, and the ids not yet released.
    slots: Guarded<(u32, BTreeSet<u32>)>,
}

impl Bound {
    pub fn new(binding: Arc<Binding>) -> Box<Self> {
        let slots = Guarded::new(Rank::Leaf, Default::default());
        Box::new(Self { kinds: binding.kinds.into(), binding, slots })
    }

    pub fn audience(&self, registry_kinds: u64) -> Audience {
        let kinds = kinds_heard(self.kinds.load(Relaxed)) | kinds_heard(registry_kinds);
        Audience::from_bits(kinds, self.binding.monitor_methods)
    }

    /// Names a held slot, so that both its timer and an abandoned task may release it.
    pub fn hold_slot(&self) -> u32 {
        self.slots.with(|(latest, held)| {
            *latest = latest.checked_add(1).unwrap_or(1);
            held.insert(*latest);
            *latest
        })
    }

    /// Whether the slot was still held.
    pub fn release_slot(&self, id: u32) -> bool {
        self.slots.with(|(_, held)| held.remove(&id))
    }
}
