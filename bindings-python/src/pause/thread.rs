//! The thread that makes the process's checks. It never touches the interpreter.

use std::mem;
use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

use libbreaker_core::PAUSE_CHECK;
use libbreaker_core::time::SECOND;
use libbreaker_host::{Guarded, Rank, forks};
use pyo3::prelude::*;

use super::Checks;

/// The thread stays for a second, so that steady calls do not each start one.
const MOST_IDLE: u32 = (SECOND / PAUSE_CHECK) as u32;

static CHECKS: LazyLock<Checks> = LazyLock::new(Checks::new);
static THREAD: LazyLock<Guarded<Option<Thread>>> = LazyLock::new(|| Guarded::new(Rank::Leaf, None));

struct Thread {
    /// Dropping it ends the thread.
    sender: Sender<()>,
    handle: JoinHandle<()>,
    forks: u32,
}

#[inline]
pub fn checks<'a>() -> &'a Checks {
    &CHECKS
}

thread_local!(static CURRENT: ThreadId = thread::current().id());

/// Adds an attempt to the process's checks. They start only once attempts in two threads overlap,
/// so a program with one thread never gets a second. A pause costs it one timeout, not many at once.
#[inline]
pub fn join() {
    let current = CURRENT.try_with(|id| *id).ok();
    if CHECKS
        .join(|state| mem::replace(&mut state.thread, current) != current && state.attempts > 1)
    {
        start();
    }
}

#[cold]
fn start() {
    let (sender, receiver) = mpsc::channel();
    let spawned = thread::Builder::new().name("libbreaker-pause".into()).spawn(move || {
        while receiver.recv_timeout(Duration::from_nanos(PAUSE_CHECK))
            == Err(RecvTimeoutError::Timeout)
        {
            if CHECKS.check(MOST_IDLE).is_none() {
                return;
            }
        }
        CHECKS.stop();
    });
    match spawned {
        Ok(handle) => drop(replace(Some(Thread { sender, handle, forks: forks() }))),
        // The call is protected all the same.
        Err(_) => CHECKS.stop(),
    }
}

/// Gives the thread that was there, unless that stayed behind in a fork.
fn replace(new: Option<Thread>) -> Option<Thread> {
    let mut old = THREAD.with(|thread| mem::replace(thread, new));
    mem::forget(old.take_if(|old| old.forks != forks()));
    old
}

/// For before a fork, since Python warns of one in a process with threads.
#[pyfunction]
pub fn stop_checks() {
    if let Some(Thread { sender, handle, .. }) = replace(None) {
        drop(sender);
        drop(handle.join());
    }
}
