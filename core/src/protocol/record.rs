//! Instructions as numbers, for hosts in other languages. schema/protocol.toml gives the layouts.

use super::instruction::{Ending, Instruction};
use super::words::{CommandSource, ErrorSource, InstructionKind};
use crate::field::Number;
use crate::time::NEVER;

/// An [`Instruction`] in a fixed size. Texts are left out: a host reads those from the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Which instruction it is.
    pub kind: InstructionKind,
    /// The number of the event's kind, the method, the reason or the status.
    pub detail: u32,
    /// The attempt that it is about; for a call that is over, the last.
    pub attempt: u32,
    /// The error that it is about.
    pub error: ErrorSource,
    /// Whose command an event carries.
    pub command: CommandSource,
    /// The instruction's values, or the event's fields.
    pub values: [Number; Number::MOST],
}

impl Instruction<'_> {
    /// The instruction as a record.
    pub fn record(&self) -> Record {
        use InstructionKind as Kind;
        use Number::{Absent, Count, Time};
        const NO_VALUES: [Number; 3] = [Absent; 3];
        let flag = |flag: bool| Count(flag.into());
        let optional = |time: Option<u64>| time.map_or(Absent, Time);

        let (mut values, mut command) = ([Absent; Number::MOST], CommandSource::None);
        let (kind, detail, attempt, first) = match *self {
            Self::Event(notice) => {
                (values, command) = (notice.event.numbers(), notice.command_source);
                let first = [values[0], values[1], values[2]];
                (Kind::Event, notice.event.kind() as u32, notice.attempt, first)
            }
            Self::Monitor { method, duration, .. } => {
                (Kind::Monitor, method as u32, 0, [Time(duration), Absent, Absent])
            }
            Self::TellState { method, attempt, .. } => {
                (Kind::TellState, method as u32, attempt, NO_VALUES)
            }
            Self::UnlockState => (Kind::UnlockState, 0, 0, NO_VALUES),
            Self::MakeRejection(rejection) => {
                let first = [optional(rejection.retry_after), Absent, Absent];
                (Kind::MakeRejection, rejection.reason as u32, 0, first)
            }
            Self::MakeTimeout { allowed } => {
                (Kind::MakeTimeout, 0, 0, [Time(allowed), Absent, Absent])
            }
            Self::Cancel { attempt } => (Kind::Cancel, 0, attempt, NO_VALUES),
            Self::HoldSlot { attempt, until } => {
                (Kind::HoldSlot, 0, attempt, [Time(until), Absent, Absent])
            }
            Self::KeepCause { attempt, .. } => (Kind::KeepCause, 0, attempt, NO_VALUES),
            Self::LockState => (Kind::LockState, 0, 0, NO_VALUES),
            Self::AskState(method) => (Kind::AskState, method as u32, 0, NO_VALUES),
            Self::Storage { method, at } => {
                (Kind::Storage, method as u32, 0, [Count(at), Absent, Absent])
            }
            Self::Confirm => (Kind::Confirm, 0, 0, NO_VALUES),
            Self::Run { attempt, until, allowed, may_retry, probe, resume_at, injection } => {
                values[4] = optional(Some(resume_at).filter(|time| *time != NEVER));
                values[3] = probe.map_or(Absent, Count);
                (
                    Kind::Run,
                    injection as u32,
                    attempt,
                    [Time(until), optional(allowed), flag(may_retry)],
                )
            }
            Self::Wait { until, delay } => (Kind::Wait, 0, 0, [Time(until), flag(delay), Absent]),
            Self::Permit(permit) => {
                let [ticket, started, tag] = permit.to_parts();
                values[3] = permit.probe().map_or(Absent, Count);
                (Kind::Permit, 0, 1, [Count(ticket), Time(started), Count(tag)])
            }
            Self::Done(Ending {
                status, attempts, elapsed, allowed, fallback, log_error, ..
            }) => {
                let kind = if fallback { Kind::Fallback } else { Kind::Done };
                (kind, status as u32, attempts, [Time(elapsed), optional(allowed), flag(log_error)])
            }
            Self::Idle => (Kind::Idle, 0, 0, NO_VALUES),
        };
        values[..first.len()].copy_from_slice(&first);
        Record { kind, detail, attempt, error: self.error(), command, values }
    }
}
