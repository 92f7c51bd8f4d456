//! Waiting in a task for a time on a breaker's clock.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_host::{Time, limited};

use crate::timer;

/// A waker that the core can clone under its lock without running any of the executor's code.
pub(crate) fn wrapped(waker: &Waker) -> Waker {
    struct Wrapper(Waker);

    impl Wake for Wrapper {
        fn wake(self: Arc<Self>) {
            self.0.wake_by_ref();
        }
    }

    Arc::new(Wrapper(waker.clone())).into()
}

/// The future's output, or `None` if `until` comes first. A future that is ready at once arms no timer.
pub(crate) async fn within<F: Future>(time: &Time, until: Nanos, future: F) -> Option<F::Output> {
    let (mut future, mut sleep, mut polled) = (pin!(future), pin!(sleep_until(time, until)), false);
    poll_fn(|context| {
        if std::mem::replace(&mut polled, true) && until != NEVER && time.now() >= until {
            return Poll::Ready(None);
        }
        match limited(time, until, || future.as_mut().poll(context)) {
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
        #[cfg(all(feature = "tokio", panic = "unwind"))]
        _ if until > time.now() && tokio_timer::sleep(time, until).await => {}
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

/// A tokio runtime says that it has no timers only by a panic, so this needs panics that unwind.
#[cfg(all(feature = "tokio", panic = "unwind"))]
mod tokio_timer {
    use std::cell::Cell;
    use std::time::Duration;

    use tokio::runtime::{Handle, Id};

    use super::*;
    use crate::listeners::contained;

    thread_local! {
        /// The runtime that was last found to have no timers, so that it panics only once.
        static WITHOUT_TIMERS: Cell<Option<Id>> = const { Cell::new(None) };
    }

    /// False if there is no runtime, or it has no timers.
    pub async fn sleep(time: &Time, until: Nanos) -> bool {
        let runtime = Handle::try_current().ok().map(|handle| handle.id());
        if runtime.is_none() || runtime == WITHOUT_TIMERS.get() {
            return false;
        }
        let left = Duration::from_nanos(until.saturating_sub(time.now()));
        let mut sleep = pin!(async { tokio::time::sleep(left).await });
        poll_fn(|context| match contained(|| sleep.as_mut().poll(context)) {
            Some(poll) => poll.map(|()| true),
            None => {
                WITHOUT_TIMERS.set(runtime);
                Poll::Ready(false)
            }
        })
        .await
    }
}
