//! The inputs of a call that may have several attempts running.

use core::task::Waker;

use super::drive::Driver;
use super::input::Input;
use super::instruction::Instruction;
use super::task::{Extras, Subject};
use crate::Report;

impl Driver<'_, '_, '_> {
    /// Makes the change to the breaker that the input asks for.
    #[inline(never)]
    pub fn apply_hedged(&mut self, input: &Input) {
        let Self { breaker, task, turn, .. } = self;
        let (Subject::Call(call, step), Some(extras)) = (&mut task.subject, &mut task.extras)
        else {
            return;
        };
        let Extras { hedging: Some(hedging), waker, pause, ended, .. } = &mut **extras else {
            return;
        };
        *ended = None;
        let report = match *input {
            Input::Ended { attempt, report } => {
                hedging.select(call, attempt);
                *ended = Some(attempt);
                Some(report)
            }
            Input::Cancel { timed_out } => Some(Report::Cancelled { timed_out }),
            _ => None,
        };
        if matches!(report, Some(Report::Cancelled { .. })) {
            hedging.select_oldest(call);
        }
        call.note_pause(core::mem::take(pause), turn.now);
        let running = call.permit().is_some();
        if let Some(report) = report {
            task.gave_value = report == Report::Success;
            breaker.report_hedged(call, hedging, report, turn);
        } else if !running {
            *step = breaker.resume(call, waker.as_ref().unwrap_or(Waker::noop()), turn);
        }
        // A call that goes on waiting for its turn keeps the step that says how long.
        if report.is_some() || call.permit().is_some() {
            *step = breaker.step_hedged(call, hedging, running && report.is_none(), turn);
        }
        for attempt in core::mem::take(&mut hedging.losers) {
            task.instruct(Instruction::Cancel { attempt });
        }
        // At once, or the end of another attempt could come first and lose the slot that this one keeps.
        if matches!(report, Some(Report::TimedOut { .. })) {
            task.stop_attempt();
        }
        task.judged = turn.effects.judged;
        self.collect();
    }
}
