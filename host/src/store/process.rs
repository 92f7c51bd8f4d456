//! What every store does when the process forks or exits.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use super::Store;
use crate::{Guarded, Rank, forks};

static EXITING: AtomicBool = AtomicBool::new(false);

static STORES: LazyLock<Guarded<Vec<Weak<Store>>>> = LazyLock::new(|| {
    #[cfg(unix)]
    // SAFETY: the handler is a plain function of a library that is never unloaded.
    unsafe {
        libc::atexit(flush_all)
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
    stores().iter().for_each(|store| store.refresh(None));
}

fn stores() -> Vec<Arc<Store>> {
    STORES.with(|stores| stores.iter().filter_map(Weak::upgrade).collect())
}

#[cfg(unix)]
extern "C" fn flush_all() {
    EXITING.store(true, Relaxed);
    for store in stores() {
        // A child that never used a breaker has nothing of its own to send.
        if store.inside.with(|inside| inside.thread.as_ref().is_some_and(|(_, at)| *at == forks()))
        {
            store.flush();
        }
    }
}
