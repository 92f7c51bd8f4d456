//! What every store does when the process forks or exits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use super::Store;
use crate::{Guarded, Rank};

static EXITING: AtomicBool = AtomicBool::new(false);

static STORES: LazyLock<Guarded<Vec<Weak<Store>>>> = LazyLock::new(|| {
    #[cfg(unix)]
    // SAFETY: the handlers are plain functions of a library that is never unloaded.
    unsafe {
        libc::atexit(leave_all);
        // The locks have their handler already, so this one runs before they are all taken.
        libc::pthread_atfork(Some(await_first_readings), None, None);
    };
    Guarded::new(Rank::Leaf, Vec::new())
});

pub(super) fn enrol(store: &Arc<Store>) {
    STORES.with(|stores| {
        stores.retain(|store| store.strong_count() > 0);
        stores.push(Arc::downgrade(store));
    });
}

/// Once true, the host's runtime may be gone, and must not be called.
pub(super) fn is_exiting() -> bool {
    EXITING.load(Relaxed)
}

/// In the child of a fork, connects now rather than at the first use of a breaker.
pub fn rejoin() {
    for store in stores() {
        store.start();
        store.refresh(None);
    }
}

fn stores() -> Vec<Arc<Store>> {
    STORES.with(|stores| stores.iter().filter_map(Weak::upgrade).collect())
}

/// A child's new breakers start from what its parent knew. So a fork in the first moments of a
/// store waits until there is something to know.
#[cfg(unix)]
extern "C" fn await_first_readings() {
    for store in stores().iter().filter(|store| store.runs_here()) {
        store.await_chores(store.opened + super::LONGEST_WAIT, |chores| chores.loaded > 0);
    }
}

#[cfg(unix)]
extern "C" fn leave_all() {
    EXITING.store(true, Relaxed);
    // A child that never used a breaker has nothing of its own to send.
    stores().iter().filter(|store| store.runs_here()).for_each(Store::leave);
}
