//! A user's own object in place of the circuit.

use std::any::Any;
use std::fmt::Debug;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use libbreaker_core::protocol::StateMethod;

use crate::listeners::contained;

/// Decides in place of the circuit. Timeouts, retries, the bulkhead and fallbacks work as ever.
///
/// A call is rejected while the state is opened and cannot perform a health check. The breaker
/// calls one method at a time. A panic in one changes no call's result, and counts as closed.
#[allow(unused_variables)]
pub trait CustomState: Send + 'static {
    /// Ties the end of an attempt to its start.
    type Token: Send + Sync + 'static;

    /// Whether the circuit is open.
    fn is_opened(&self) -> bool;
    /// Whether it is not.
    fn is_closed(&self) -> bool {
        !self.is_opened()
    }
    /// Whether one call may pass although it is open.
    fn can_perform_health_check(&mut self) -> bool;
    /// The state in words.
    fn summary(&self) -> String;
    /// Closes the circuit.
    fn reset(&mut self);
    /// An attempt starts. Nothing comes between the check that admitted it and this.
    fn track_request_start(&mut self) -> Self::Token;
    /// It succeeded.
    fn track_request_success(&mut self, token: Self::Token);
    /// It failed or timed out.
    fn track_request_failure(&mut self, token: Self::Token, error: &dyn Debug);
    /// It says nothing about the dependency.
    fn track_request_ignored(&mut self, token: Self::Token) {
        self.track_request_success(token);
    }
    /// A fallback was used.
    fn track_request_fallback(&mut self, error: &dyn Debug) {}
}

pub(crate) type Token = Box<dyn Any + Send + Sync>;

/// [`CustomState`] with its token's type erased and its panics contained.
pub(crate) trait AnyState: Send {
    fn ask(&mut self, method: StateMethod) -> Option<bool>;
    fn tell(
        &mut self,
        method: StateMethod,
        error: &dyn Debug,
        token: &mut Option<Token>,
        summary: &mut Option<String>,
    );
}

impl<S: CustomState> AnyState for S {
    fn ask(&mut self, method: StateMethod) -> Option<bool> {
        contained(|| match method {
            StateMethod::CanPerformHealthCheck => self.can_perform_health_check(),
            _ => self.is_opened(),
        })
    }

    fn tell(
        &mut self,
        method: StateMethod,
        error: &dyn Debug,
        token: &mut Option<Token>,
        summary: &mut Option<String>,
    ) {
        // There is no token if the start panicked, and then the end is not told either.
        let take = |token: &mut Option<Token>| token.take()?.downcast().ok().map(|token| *token);
        contained(|| {
            match method {
                StateMethod::GetSummary => *summary = Some(self.summary()),
                StateMethod::Reset => self.reset(),
                StateMethod::TrackStart => *token = Some(Box::new(self.track_request_start())),
                StateMethod::TrackSuccess => self.track_request_success(take(token)?),
                StateMethod::TrackFailure => self.track_request_failure(take(token)?, error),
                StateMethod::TrackIgnored => self.track_request_ignored(take(token)?),
                StateMethod::TrackFallback => self.track_request_fallback(error),
                StateMethod::IsOpened | StateMethod::CanPerformHealthCheck => {}
            }
            Some(())
        });
    }
}

pub(crate) struct SharedState {
    state: Mutex<Box<dyn AnyState>>,
    /// The [`THREAD`] that holds the lock, or 0.
    holder: AtomicUsize,
}

thread_local! {
    /// Its address names a thread.
    static THREAD: u8 = const { 0 };
}

impl SharedState {
    pub fn new(state: impl CustomState) -> Self {
        Self { state: Mutex::new(Box::new(state)), holder: AtomicUsize::new(0) }
    }

    /// `None` if the state itself has called the breaker, which then goes by what it last heard.
    pub fn lock(&self) -> Option<Locked<'_>> {
        let thread = THREAD.with(|byte| std::ptr::from_ref(byte).addr());
        (self.holder.load(Relaxed) != thread).then(|| {
            let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            self.holder.store(thread, Relaxed);
            Locked { state, holder: &self.holder }
        })
    }
}

pub(crate) struct Locked<'a> {
    pub state: MutexGuard<'a, Box<dyn AnyState>>,
    holder: &'a AtomicUsize,
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.holder.store(0, Relaxed);
    }
}
