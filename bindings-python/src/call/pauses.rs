//! Tells the core of the pauses in an attempt that has a limit.

use libbreaker_core::PAUSE_CHECK;
use libbreaker_core::time::NEVER;
use libbreaker_host::{Time, system_now};
use pyo3::prelude::*;

use super::{Call, Driven, Running, Stage};
use crate::interpreter::Object;
use crate::pause::{Checks, Steps, Watch};

impl Call {
    /// `None` unless the running attempt has a limit on the real clock.
    #[inline]
    fn if_watched(&mut self) -> Option<&mut Driven> {
        let watched = matches!(self.time(), Time::System) && self.until() != NEVER;
        let Stage::Driven(driven) = &mut self.stage else { return None };
        watched.then_some(driven)
    }

    #[inline]
    pub(super) fn watch_thread(&mut self) {
        if let Some(driven) = self.if_watched() {
            driven.watch = Some(Watch::in_thread());
        }
    }

    pub(super) fn watch_loop<'py>(
        &mut self,
        coroutine: Object<'py>,
        checks: &Bound<'py, Checks>,
    ) -> PyResult<Object<'py>> {
        let Some(driven) = self.if_watched() else { return Ok(coroutine) };
        let steps = Bound::new(checks.py(), Steps::new(coroutine.unbind()))?;
        driven.watch = Some(Watch::on_loop(checks, &steps)?);
        Ok(steps.into_any())
    }
}

impl Driven {
    #[inline]
    pub(super) fn end_watch(&mut self, cancelled: bool) {
        let Some(watch) = self.watch.take() else { return };
        // A timeout that comes well before the limit is that of a loop on a fake clock.
        if let Some(Running { until, allowed: Some(allowed), .. }) = self.running()
            && (cancelled || system_now() + PAUSE_CHECK >= until)
        {
            self.task.set_pause(watch.longest_pause(until.saturating_sub(allowed), until));
        }
    }
}
