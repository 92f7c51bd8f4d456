//! Waiting in a task for a time on a breaker's clock.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use libbreaker_core::pause_check;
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

/// The output of an attempt, or `None` if `until` comes first, and the longest time by which a poll
/// came late. An attempt that is ready at once arms no timer.
pub(crate) async fn within<T>(
    time: &Time,
    until: Nanos,
    mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> (Option<T>, Nanos) {
    if until == NEVER {
        return (Some(poll_fn(poll).await), 0);
    }
    let (mut sleep, mut check) = (pin!(sleep_until(time, until)), pin!(None));
    let (mut interval, mut next_check, mut due, mut pause) = (None, 0, None::<Nanos>, 0);
    poll_fn(|context| {
        if let Some(due) = due {
            let now = time.now();
            pause = now.saturating_sub(due).max(pause);
            if now >= until {
                return Poll::Ready((None, pause));
            }
        }
        if let Poll::Ready(output) = limited(time, until, || poll(context)) {
            return Poll::Ready((Some(output), pause));
        }
        due = Some(NEVER);
        if let Time::System = time {
            // The time that the target has just taken is no pause.
            let now = time.now();
            let interval = *interval.get_or_insert(pause_check(until.saturating_sub(now)));
            if now >= next_check {
                next_check = now + interval;
                check.set(Some(sleep_until(time, next_check)));
            }
            if check.as_mut().as_pin_mut().is_some_and(|it| it.poll(context).is_ready()) {
                next_check = 0;
                context.waker().wake_by_ref();
            }
            due = Some(next_check.min(until).max(now));
        }
        sleep.as_mut().poll(context).map(|()| (None, pause))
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
