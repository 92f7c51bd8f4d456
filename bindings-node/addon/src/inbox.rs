//! What any thread may leave for JavaScript: tasks to resume, and breakers to visit.

use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Wake, Waker};
use std::thread::{self, ThreadId};

use napi::Status;
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode::NonBlocking};

/// Unreferenced, with room for one call: a ping that is already on its way will do.
type Ping = ThreadsafeFunction<(), (), (), Status, false, true, 1>;

pub struct Inbox {
    /// JavaScript's. It looks for woken tasks after each visit, so only other threads need to ping.
    pub thread: ThreadId,
    woken: Mutex<Vec<u32>>,
    /// Whether `woken` has any, so that a visit takes no lock to find out.
    has_woken: AtomicBool,
    changed: Mutex<Vec<u32>>,
    ping: OnceLock<Ping>,
}

impl Default for Inbox {
    fn default() -> Self {
        Self {
            thread: thread::current().id(),
            woken: Mutex::default(),
            has_woken: false.into(),
            changed: Mutex::default(),
            ping: OnceLock::new(),
        }
    }
}

impl Inbox {
    pub fn watch(&self, ping: Ping) {
        let _ = self.ping.set(ping);
    }

    pub fn waker(self: &Arc<Self>, task: u32) -> Waker {
        Arc::new(Waiter(task, self.clone())).into()
    }

    #[inline]
    pub fn has_woken(&self) -> bool {
        self.has_woken.load(Relaxed)
    }

    pub fn take_woken(&self) -> Vec<u32> {
        let mut woken = lock(&self.woken);
        self.has_woken.store(false, Relaxed);
        take(&mut woken)
    }

    pub fn add_changed(&self, breaker: u32) {
        lock(&self.changed).push(breaker);
        self.ping();
    }

    pub fn take_changed(&self) -> Vec<u32> {
        take(&mut lock(&self.changed))
    }

    fn ping(&self) {
        if let Some(ping) = self.ping.get().filter(|_| thread::current().id() != self.thread) {
            ping.call((), NonBlocking);
        }
    }
}

fn lock(list: &Mutex<Vec<u32>>) -> MutexGuard<'_, Vec<u32>> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Waiter(u32, Arc<Inbox>);

impl Wake for Waiter {
    fn wake(self: Arc<Self>) {
        let Self(task, inbox) = &*self;
        let mut woken = lock(&inbox.woken);
        woken.push(*task);
        inbox.has_woken.store(true, Relaxed);
        drop(woken);
        inbox.ping();
    }
}
