//! The order of a list of instructions: the custom state, stopping an attempt, then each event for
//! the monitor and for the listeners, and last what the host is to do or to reply.

use super::instruction::{Instruction, Notice};
use super::task::{Question, Subject, Task};
use super::words::{CommandSource, ErrorSource, MonitorMethod};
use crate::breaker::Hedging;
use crate::time::NEVER;
use crate::{Call, Event, State, Step};

impl Task<'_> {
    /// Takes the next instruction. The one that ends the list is given again and again.
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    pub fn next_instruction(&mut self) -> Instruction<'_> {
        if self.extras.is_none() && self.events.told == self.events.released {
            self.last_instruction()
        } else {
            self.next_of_several()
        }
    }

    #[inline]
    fn next_of_several(&mut self) -> Instruction<'_> {
        if let Some(&first) = self.extras.as_ref().and_then(|extras| extras.first.last()) {
            if self.must_make(first.error()) {
                return self.make_error();
            }
            self.extras().first.pop();
            return first;
        }
        while self.events.told < self.events.released {
            if let Some(logging) = self.next_for_monitor() {
                return logging;
            }
            let index = self.events.told;
            let (heard, error) =
                self.events.list.get(index).map_or((false, ErrorSource::None), |event| {
                    (self.audience.hears(event.kind()), self.error_of(event))
                });
            if heard && self.must_make(error) {
                return self.make_error();
            }
            (self.events.told, self.events.logged) = (index + 1, false);
            if heard {
                return Instruction::Event(self.notice(index, error));
            }
        }
        self.last_instruction()
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn last_instruction(&mut self) -> Instruction<'_> {
        if let Some(question) = self.question {
            return match question {
                Question::Lock => Instruction::LockState,
                Question::State(method) => Instruction::AskState(method),
                Question::Storage(method, at) => Instruction::Storage { method, at },
                Question::Confirm => Instruction::Confirm,
            };
        }
        match self.subject {
            Subject::Call(ref call, Step::Run { until }) => Instruction::Run {
                attempt: call.attempt(),
                until,
                allowed: call.allowed(),
                may_retry: call.may_retry(),
                probe: call.permit().and_then(|permit| permit.probe()),
                resume_at: self.hedging().map_or(NEVER, Hedging::resume_at),
                injection: call.injection(),
            },
            Subject::Call(_, Step::Wait { until, delay }) => Instruction::Wait { until, delay },
            Subject::Permit(permit) => Instruction::Permit(permit),
            _ => match self.ending() {
                Some(ending) if self.must_make(ending.error) => self.make_error(),
                Some(ending) => Instruction::Done(ending),
                None if core::mem::take(&mut self.logs_error) => {
                    let (method, error) = (MonitorMethod::LogError, ErrorSource::Reported);
                    Instruction::Monitor { method, duration: 0, error }
                }
                None => Instruction::Idle,
            },
        }
    }

    /// An error is made just before its first use, so one that nobody needs costs nothing.
    #[inline]
    fn must_make(&mut self, error: ErrorSource) -> bool {
        error == ErrorSource::Made && !core::mem::replace(&mut self.made, true)
    }

    #[inline]
    fn make_error(&self) -> Instruction<'_> {
        match self.rejection() {
            Some(rejection) => Instruction::MakeRejection(rejection),
            None => Instruction::MakeTimeout {
                allowed: self.call().and_then(Call::allowed).unwrap_or(0),
            },
        }
    }

    #[inline]
    fn next_for_monitor(&mut self) -> Option<Instruction<'static>> {
        let (method, duration) = match *self.events.list.get(self.events.told)? {
            Event::Success { duration } => (MonitorMethod::LogSuccess, duration),
            Event::Failure { duration, .. } | Event::InjectedFailure { duration, .. } => {
                (MonitorMethod::LogFailure, duration)
            }
            Event::Opened { from: State::Closed, .. } => (MonitorMethod::LogOpened, None),
            Event::Closed => (MonitorMethod::LogClosed, None),
            _ => return None,
        };
        let (duration, error) = (duration.unwrap_or(0), ErrorSource::None);
        (self.audience.monitors(method) && !core::mem::replace(&mut self.events.logged, true))
            .then_some(Instruction::Monitor { method, duration, error })
    }

    #[inline]
    fn error_of(&self, event: &Event) -> ErrorSource {
        match event {
            Event::Failure { .. } | Event::InjectedFailure { .. } => self.error_of_failure(),
            Event::Ignored { .. } if self.gave_value => ErrorSource::None,
            Event::Ignored { .. } | Event::Retry { .. } => ErrorSource::Reported,
            Event::Rejected { .. } => ErrorSource::Made,
            Event::Fallback | Event::Completed { .. } => self.error_of_call(),
            Event::StoreError { .. } => ErrorSource::Storage,
            _ => ErrorSource::None,
        }
    }

    #[inline]
    fn notice(&self, index: usize, error: ErrorSource) -> Notice<'_> {
        let event = &self.events.list[index];
        let (command, source, attempt) =
            match self.extras.as_ref().and_then(|extras| extras.commands.get(index)) {
                Some(command) => (command.as_deref(), CommandSource::Other, 0),
                None => (self.command.as_deref(), CommandSource::Own, self.attempt()),
            };
        Notice {
            event,
            attempt: attempt.saturating_sub(matches!(event, Event::Retry { .. }).into()),
            error,
            command,
            command_source: command.map_or(CommandSource::None, |_| source),
            bulkhead: self.bulkhead(),
        }
    }
}
