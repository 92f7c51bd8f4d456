//! Waiting for a time on a breaker's clock, in a thread or in a task.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use libbreaker_core::time::{NEVER, Nanos};

use crate::timer;
use libbreaker_host::Time;

/// Blocks a thread until a time, or until its waker is woken.
pub(crate) struct Blocker {
    pub waker: Waker,
    woken: Receiver<()>,
}

struct Bell(SyncSender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        // A full channel has been rung already.
        let _ = self.0.try_send(());
    }
}

impl Blocker {
    pub fn new() -> Self {
        let (bell, woken) = sync_channel(1);
        Self { waker: Arc::new(Bell(bell)).into(), woken }
    }

    /// `delay` says that only time is waited for, which a manual clock then skips.
    pub fn wait(&self, time: &Time, until: Nanos, delay: bool) {
        match time {
            Time::Manual(clock) if delay => clock.advance_to(until),
            Time::Manual(clock) => {
                let _alarm = clock.alarm(until, self.waker.clone());
                let _ = self.woken.recv();
            }
            _ => {
                let _ = self.woken.recv_timeout(left(time, until));
            }
        }
    }
}

/// The future's output, or `None` if `until` comes first. A future that is ready at once arms no timer.
pub(crate) async fn within<F: Future>(time: &Time, until: Nanos, future: F) -> Option<F::Output> {
    let (mut future, mut sleep, mut polled) = (pin!(future), pin!(sleep_until(time, until)), false);
    poll_fn(|context| {
        if std::mem::replace(&mut polled, true) && until != NEVER && time.now() >= until {
            return Poll::Ready(None);
        }
        match future.as_mut().poll(context) {
            Poll::Ready(output) => Poll::Ready(Some(output)),
            Poll::Pending => sleep.as_mut().poll(context).map(|()| None),
        }
    })
    .await
}

pub(crate) async fn sleep_until(time: &Time, until: Nanos) {
    match time {
        _ if until == NEVER => pending().await,
        Time::Manual(clock) => alarmed(time, until, |waker| clock.alarm(until, waker)).await,
        #[cfg(feature = "tokio")]
        _ if until > time.now() && tokio::runtime::Handle::try_current().is_ok() => {
            tokio::time::sleep(left(time, until)).await;
        }
        _ => alarmed(time, until, |waker| timer::Alarm::set(until, waker)).await,
    }
}

async fn alarmed<A>(time: &Time, until: Nanos, set: impl Fn(Waker) -> A) {
    let mut alarm = None;
    poll_fn(|context| {
        if time.now() >= until {
            return Poll::Ready(());
        }
        alarm.replace(set(context.waker().clone()));
        Poll::Pending
    })
    .await;
}

fn left(time: &Time, until: Nanos) -> Duration {
    Duration::from_nanos(until.saturating_sub(time.now()))
}
