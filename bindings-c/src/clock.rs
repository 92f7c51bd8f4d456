//! Clocks other than the system's.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use libbreaker_core::time::{Clock, Nanos};
use libbreaker_host::{ManualClock, Time};

use crate::convert::{Context, boxed, breaker_context_fn, cleared, given, millis, nanos};
use crate::status::{Error, boundary, breaker_status_t, free};

/// A clock.
pub struct breaker_clock_t(pub(crate) Time);

/// Gives the milliseconds since any fixed start, from any thread. Time that steps back stands still.
pub type breaker_now_fn = Option<extern "C" fn(context: *mut c_void) -> f64>;

struct Injected(extern "C" fn(*mut c_void) -> f64, Context);

impl Clock for Injected {
    fn now(&self) -> Nanos {
        nanos("now", self.0(self.1.0)).unwrap_or(0)
    }

    fn unix_ms(&self) -> u64 {
        Time::System.unix_ms()
    }
}

/// Makes a clock that asks `now`; waits on it take real time. With `now` NULL it makes a manual clock for tests,
/// which starts at 0 and which a retry delay in `breaker_execute` advances.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_clock_create(
    now: breaker_now_fn,
    release: breaker_context_fn,
    context: *mut c_void,
    out: Option<&mut *mut breaker_clock_t>,
) -> breaker_status_t {
    boundary(|| {
        let context = Context(context, release);
        let out = cleared(out)?;
        *out = boxed(breaker_clock_t(match now {
            Some(now) => Time::Custom(Arc::new(Injected(now, context))),
            None => Time::Manual(ManualClock::new()),
        }));
        Ok(())
    })
}

/// Moves a manual clock forward.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_clock_advance(
    clock: Option<&breaker_clock_t>,
    ms: f64,
) -> breaker_status_t {
    boundary(|| {
        let Time::Manual(clock) = &given("clock", clock)?.0 else {
            return Err(Error::argument("only a manual clock can be advanced"));
        };
        clock.advance(Duration::from_nanos(nanos("ms", ms)?));
        Ok(())
    })
}

/// Reads a clock.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_clock_read(
    clock: Option<&breaker_clock_t>,
    now_ms: Option<&mut f64>,
) -> breaker_status_t {
    boundary(|| {
        *given("now_ms", now_ms)? = millis(Some(given("clock", clock)?.0.now()));
        Ok(())
    })
}

/// Frees the handle. Whatever was given the clock goes on using it.
#[unsafe(no_mangle)]
pub extern "C" fn breaker_clock_free(clock: Option<Box<breaker_clock_t>>) {
    free(clock);
}
