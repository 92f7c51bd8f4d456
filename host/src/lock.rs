//! Locks that a fork never finds held.
//!
//! Values share a fixed set of mutexes, so that one handler can take them all before a fork, and a
//! breaker needs no room for its own.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

const STRIPES: usize = 64;
const RANKS: usize = Rank::Leaf as usize + 1;

/// A thread that holds a lock may take only one of a later rank.
#[derive(Clone, Copy, Debug)]
pub enum Rank {
    /// A registry's roster and config.
    Hub,
    /// One breaker.
    Breaker,
    /// A registry's shared bulkheads.
    Bulkheads,
    /// Anything under which no other lock is taken.
    Leaf,
}

#[repr(align(64))]
struct Stripe(Mutex<()>);

static LOCKS: [[Stripe; STRIPES]; RANKS] =
    [const { [const { Stripe(Mutex::new(())) }; STRIPES] }; RANKS];
static FORKS: AtomicU32 = AtomicU32::new(0);

#[cfg(feature = "count-locks")]
thread_local! {
    /// How many locks this thread has taken.
    pub static TAKEN: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

impl Stripe {
    #[inline]
    fn lock(&self) -> MutexGuard<'_, ()> {
        #[cfg(feature = "count-locks")]
        TAKEN.set(TAKEN.get() + 1);
        // The library must outlive a bug in one of its calls.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// How many forks lie between the process that loaded the library and this one.
#[inline]
pub fn forks() -> u32 {
    FORKS.load(Relaxed)
}

/// A value behind a lock. Unrelated values may share that lock, so no user code may run, and no
/// host object may be dropped, inside [`Self::with`].
#[derive(Debug)]
pub struct Guarded<T> {
    rank: Rank,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through `lock`, under a mutex.
unsafe impl<T: Send> Sync for Guarded<T> {}
impl<T> std::panic::RefUnwindSafe for Guarded<T> {}

impl<T> Guarded<T> {
    /// Guards `value`.
    pub fn new(rank: Rank, value: T) -> Self {
        #[cfg(unix)]
        fork::watch();
        Self { rank, value: UnsafeCell::new(value) }
    }

    /// The value, for its only owner.
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    /// Runs `action` on the value, under its lock.
    #[inline]
    pub fn with<R>(&self, action: impl FnOnce(&mut T) -> R) -> R {
        action(&mut self.lock())
    }

    #[inline]
    pub(crate) fn lock(&self) -> Locked<'_, T> {
        let spread = (self.value.get().addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let _held = LOCKS[self.rank as usize][(spread >> 32) as usize % STRIPES].lock();
        Locked { value: &self.value, _held }
    }
}

/// A [`Guarded`] value while its lock is held.
pub(crate) struct Locked<'a, T> {
    value: &'a UnsafeCell<T>,
    _held: MutexGuard<'static, ()>,
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: a borrowed value cannot move, so all who reach it now hold this same mutex.
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for Locked<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.value.get() }
    }
}

#[cfg(unix)]
mod fork {
    use std::sync::atomic::AtomicBool;

    use super::*;

    struct Held(UnsafeCell<Vec<MutexGuard<'static, ()>>>);

    // SAFETY: only the thread that holds every lock touches it.
    unsafe impl Sync for Held {}

    static HELD: Held = Held(UnsafeCell::new(Vec::new()));
    static WATCHING: AtomicBool = AtomicBool::new(false);

    pub fn watch() {
        // Not a `Once`, which a fork could itself find held.
        if !WATCHING.load(Relaxed) && !WATCHING.swap(true, Relaxed) {
            // SAFETY: the handlers are plain functions of a library that is never unloaded.
            unsafe { libc::pthread_atfork(Some(before), Some(release), Some(in_child)) };
        }
    }

    extern "C" fn before() {
        let held = LOCKS.as_flattened().iter().map(Stripe::lock).collect();
        // SAFETY: this thread holds every lock.
        unsafe { *HELD.0.get() = held };
    }

    extern "C" fn release() {
        // SAFETY: this thread holds every lock until what it takes out is dropped.
        drop(unsafe { std::mem::take(&mut *HELD.0.get()) });
    }

    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
        release();
    }
}
