//! Tells the core of the pauses in an attempt that has a limit.

use libbreaker_core::PAUSE_CHECK;
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_host::{Time, system_now};
use pyo3::prelude::*;

use super::{Call, Running};
use crate::interpreter::Object;
use crate::pause::{Checks, Steps, Watch};

impl Call {
    /// Whether the running attempt has a limit on the real clock.
    #[inline]
    fn needs_watch(&mut self) -> bool {
        matches!(self.time(), Time::System) && self.until() != NEVER
    }

    #[inline]
    pub(super) fn watch_thread(&mut self) {
        if self.needs_watch() {
            self.watch = Some(Watch::in_thread());
        }
    }

    pub(super) fn watch_loop<'py>(
        &mut self,
        coroutine: Object<'py>,
        checks: &Bound<'py, Checks>,
    ) -> PyResult<Object<'py>> {
        if !self.needs_watch() {
            return Ok(coroutine);
        }
        let steps = Bound::new(checks.py(), Steps::new(coroutine.unbind()))?;
        self.watch = Some(Watch::on_loop(checks, &steps)?);
        Ok(steps.into_any())
    }

    /// Gives the attempt's longest pause, or 0 if none could matter.
    #[inline]
    pub(super) fn end_watch(&mut self, cancelled: bool) -> Nanos {
        let Some(watch) = self.watch.take() else { return 0 };
        // A timeout that comes well before the limit is that of a loop on a fake clock.
        if let Some(Running { until, allowed: Some(allowed), .. }) = self.running()
            && (cancelled || system_now() + PAUSE_CHECK >= until)
        {
            return watch.longest_pause(until.saturating_sub(allowed), until);
        }
        0
    }
}
