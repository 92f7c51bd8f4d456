//! A store's two threads: a [`Worker`] makes the exchanges, and the other listens for changes.
//! Neither keeps the store alive.

use std::sync::{Arc, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use super::Store;
use super::transport::Transport;
use super::worker::Worker;

const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// Starts both, and gives the one to unpark when there is work.
pub(super) fn start(store: &Arc<Store>) -> Option<Thread> {
    let spawn = |name: &str, work: fn(&Weak<Store>, Box<dyn Transport>)| {
        let (store, address) = (Arc::downgrade(store), store.address.clone());
        let thread = thread::Builder::new().name(name.into());
        let run = move || {
            block_signals();
            work(&store, address.transport(true));
        };
        thread.spawn(run).ok()
    };
    let worker = spawn("breaker-sync", work)?;
    spawn("breaker-listen", listen);
    Some(worker.thread().clone())
}

/// A write to a connection that was reset, or past the limit on a file's size, raises a signal
/// that ends a program which does not expect it. With the signal blocked, the write just fails.
fn block_signals() {
    #[cfg(unix)]
    // SAFETY: the set is initialised before it is used, and only this thread's mask changes.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigemptyset(&mut signals);
        libc::sigaddset(&mut signals, libc::SIGPIPE);
        libc::sigaddset(&mut signals, libc::SIGXFSZ);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
    }
}

fn work(store: &Weak<Store>, transport: Box<dyn Transport>) {
    let (mut worker, mut pause) = (Worker::new(transport), SHORTEST_PAUSE);
    while let Some(idle) = store.upgrade().map(|store| worker.round(&store)) {
        match idle {
            Some(idle) => {
                pause = SHORTEST_PAUSE;
                thread::park_timeout(idle);
            }
            None => back_off(&mut pause),
        }
    }
    worker.end();
}

fn listen(store: &Weak<Store>, mut transport: Box<dyn Transport>) {
    let mut pause = SHORTEST_PAUSE;
    loop {
        let changes = transport.changes();
        let Some(store) = store.upgrade() else { return };
        match changes {
            Ok(Some(names)) if names.is_empty() => {}
            Ok(Some(names)) => {
                store.refresh(Some(&names));
                store
                    .add_chore(|chores| chores.stale.extend(names.into_iter().map(|n| (n, false))));
            }
            Ok(None) => {
                pause = SHORTEST_PAUSE;
                store.inside.with(|inside| inside.trouble = None);
                store.refresh(None);
                store.add_chore(|chores| (chores.reload, chores.describe) = (true, true));
            }
            Err(fault) => {
                // A server closes connections that idle, so one failure is not yet trouble.
                let trouble = (pause > SHORTEST_PAUSE).then_some(fault.message);
                let before = store.inside.with(|it| std::mem::replace(&mut it.trouble, trouble));
                if before.is_none() {
                    store.refresh(None);
                }
                // Until we can listen again, this is how changes are found.
                store.add_chore(|chores| chores.reload = true);
                drop(store);
                back_off(&mut pause);
            }
        }
    }
}

fn back_off(pause: &mut Duration) {
    thread::sleep(*pause);
    *pause = LONGEST_PAUSE.min(*pause * 2);
}
