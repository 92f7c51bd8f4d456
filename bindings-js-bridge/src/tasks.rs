//! Tasks: JavaScript gives one an input, and reads its instructions as records.

use alloc::{string::String, vec::Vec};
use core::mem::take;

use libbreaker_core::protocol::{self, StorageMethod, Task};
use libbreaker_core::time::MILLISECOND;
use libbreaker_core::{Broken, Report, StorageReply};

use crate::buffer::{Row, nanos, optional};
use crate::records::{self, Texts};
use crate::{Bridge, Input, PAUSE_CHECK, Plan, RECORDS_SHOWN, Shell, Slot, Subject, Text};

const _: () = assert!(
    PAUSE_CHECK as u64 * MILLISECOND == libbreaker_core::PAUSE_CHECK,
    "schema/javascript.toml is out of date"
);

/// A task with its latest list. The list is kept because user code may use the buffer for other
/// tasks while JavaScript is in the middle of this one.
#[derive(Default)]
pub struct Entry {
    task: Task<'static>,
    rows: Vec<Row>,
    texts: Texts,
}

impl<S: Shell> Bridge<S> {
    /// A visit that gives a task an input, and shows the first records of its list.
    pub fn drive(&mut self) {
        let buffer = self.buffer;
        let (number, input) = (buffer.small(Slot::Task), buffer.small(Slot::Input).into());
        let index = number as usize;
        while self.tasks.len() <= index {
            self.tasks.push(Entry::default());
        }
        self.start_task(index, buffer.small(Slot::Subject).into());
        if matches!(input, Input::Resume) {
            self.tasks[index].task.set_waker(self.shell.waker(number));
        }
        let first_item = matches!(input, Input::FirstItem);
        let input = self.input(input, buffer.get(Slot::Flag) > 0.0, buffer.get(Slot::Amount));

        let Entry { task, rows, texts } = &mut self.tasks[index];
        if buffer.get(Slot::Probe) >= 0.0 {
            task.set_probe(buffer.count(Slot::Probe));
        }
        task.set_pause(nanos(buffer.get(Slot::Pause)));
        rows.clear();
        texts.clear();
        Self::visit(&self.shell, &self.breakers, buffer, &mut |breaker, turn| {
            if first_item {
                task.first_item(turn.now);
            }
            breaker.drive(task, &input, buffer.count(Slot::UnixNow), turn);
            loop {
                let position = rows.len();
                rows.push(Row::default());
                let last =
                    records::take(task, breaker.name(), position, &mut rows[position], texts);
                buffer.set_row(position, &rows[position]);
                if last {
                    break;
                }
            }
        });
    }

    /// Shows the records of a task's list from this position on.
    pub fn show(&mut self, task: u32, from: u32) {
        let rows = self.tasks.get(task as usize).and_then(|entry| entry.rows.get(from as usize..));
        for (place, row) in rows.unwrap_or_default().iter().take(RECORDS_SHOWN).enumerate() {
            self.buffer.set_row(place, row);
        }
    }

    /// Takes a text of the record at `position` in a task's list. If JavaScript still `has_last`,
    /// a text that equals the one before comes as an empty string. In an outage most do, and making
    /// a JavaScript string costs more than comparing.
    pub fn take_text(&mut self, task: u32, position: u32, which: u32, has_last: bool) -> String {
        let texts = self.tasks.get_mut(task as usize).map_or(&mut [][..], |entry| &mut entry.texts);
        let key = |(at, text, _): &(usize, Text, String)| (*at as u32, *text as u32);
        let found = texts.binary_search_by_key(&(position, which), key);
        let text = found.map(|index| take(&mut texts[index].2)).unwrap_or_default();
        if has_last && text == self.last_text {
            return String::new();
        }
        self.last_text.clear();
        self.last_text.push_str(&text);
        text
    }

    /// Adds a time that a storage has given, for [`Input::Found`].
    pub fn give_time(&mut self, at: f64) {
        self.given_times.push(at as u64);
    }

    /// Lists the tasks whose wait has been ended early, in that order.
    pub fn list_woken(&mut self) -> u32 {
        self.list(self.shell.take_woken())
    }

    fn start_task(&mut self, index: usize, subject: Subject) {
        if matches!(subject, Subject::Same) {
            return;
        }
        let buffer = self.buffer;
        let has = |bit: Plan| buffer.small(Slot::Plan) & bit as u32 != 0;
        let plan = libbreaker_core::Plan {
            fallback: has(Plan::Fallback),
            returning: has(Plan::Returning),
            impatient: has(Plan::Impatient),
            ..Default::default()
        };
        self.tasks[index].task = match subject {
            Subject::Same | Subject::Nothing => return self.tasks[index].task = Task::default(),
            Subject::Call => {
                let timeout = optional(buffer.get(Slot::Timeout));
                let mut task = Task::for_call(libbreaker_core::Plan { timeout, ..plan });
                if has(Plan::Command) {
                    task.set_command(self.take_last_given());
                }
                if has(Plan::Hedged) {
                    task.allow_hedges();
                }
                task
            }
            Subject::LaneCall => {
                Task::on_lane(plan, buffer.permit(), nanos(buffer.get(Slot::Timeout)))
            }
            Subject::LanePermit => Task::for_permit(buffer.permit()),
        };
        if buffer.get(Slot::Retries) >= 0.0 {
            self.tasks[index].task.set_retries(buffer.small(Slot::Retries));
        }
    }

    fn input(&mut self, input: Input, flag: bool, amount: f64) -> protocol::Input {
        use protocol::Input as Core;
        let (buffer, time) = (self.buffer, optional(amount));
        let attempt = buffer.small(Slot::Attempt);
        let ended = |report| Core::Ended { attempt, report };
        let broke = |how| Core::BodyBroke { permit: buffer.permit(), how };
        let stored = |reply| {
            let mut writes = [StorageMethod::Fail, StorageMethod::Clear].into_iter();
            let method = writes.find(|method| *method as u32 == amount as u32);
            Core::Stored { method: method.unwrap_or(StorageMethod::Read), reply }
        };
        match input {
            Input::Begin => Core::Begin,
            Input::Resume | Input::FirstItem => Core::Resume,
            Input::Succeeded => ended(Report::Success),
            Input::Failed => ended(Report::Failure { retry_after: time, retry: flag }),
            Input::Refused | Input::RefusedBySelf => {
                let own = matches!(input, Input::RefusedBySelf);
                ended(Report::Refused { retry_after: time, retry: flag, own })
            }
            Input::Ignored => ended(Report::Ignored),
            Input::TimedOut => ended(Report::TimedOut { retry: flag, runs_on: true }),
            Input::Cancel => Core::Cancel { timed_out: flag },
            Input::BodyFailed => broke(Broken::Failed),
            Input::BodyTimedOut => broke(Broken::TimedOut),
            Input::BodyCancelled => broke(Broken::Cancelled { waited: time.unwrap_or(0) }),
            Input::Start => Core::Start,
            Input::Read => Core::Read,
            Input::Summarize => Core::Summarize,
            Input::Reset => Core::Reset,
            Input::Trip => Core::Trip(time),
            Input::RecordFallback => Core::RecordFallback,
            Input::ReleaseSlot => Core::ReleaseSlot,
            Input::Deliver => Core::Deliver,
            Input::Answer => Core::Answer(Some(flag)),
            Input::NoAnswer => Core::Answer(None),
            Input::Written => stored(StorageReply::Written),
            Input::Found => {
                let mut failures = take(&mut self.given_times);
                // Any before these were left by a reply that was interrupted.
                failures.drain(..failures.len().saturating_sub(amount as usize));
                let last = if flag { failures.pop() } else { None };
                let reply = StorageReply::Read { failures, last };
                Core::Stored { method: StorageMethod::Read, reply }
            }
            Input::StorageFailed => stored(StorageReply::Error(self.take_last_given())),
            Input::Later => Core::Later,
            Input::Confirm => Core::Confirm,
            Input::Abandon => Core::Abandon,
        }
    }
}
