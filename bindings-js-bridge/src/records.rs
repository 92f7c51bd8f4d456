//! Instructions in the form that JavaScript reads.

use alloc::{string::String, vec::Vec};

use libbreaker_core::protocol::{CommandSource, Injection, Instruction, Number, Task};
use libbreaker_core::{Event, Permit, Reason, Status, WHOLE, injected_message};

use crate::buffer::{NONE, Row, float, millis};
use crate::{Column, RECORD_VALUES, RUN_PERMIT, Text};

const _: () = assert!(RECORD_VALUES == Number::MOST, "schema/javascript.toml is out of date");

/// The texts of a task's records, each after its record's position and which it is, and in that order.
pub type Texts = Vec<(usize, Text, String)>;

/// Writes a task's next instruction as the record at `position`, and says whether it is the last.
#[inline]
pub fn take(
    task: &mut Task,
    name: &str,
    position: usize,
    row: &mut Row,
    texts: &mut Texts,
) -> bool {
    let mut bits = 0;
    let mut add = |which: Text, text: Option<String>| {
        if let Some(text) = text.filter(|text| !text.is_empty()) {
            bits |= 1 << which as u32;
            texts.push((position, which, text));
        }
    };
    let instruction = task.next_instruction();
    let (mut record, last) = (instruction.record(), instruction.is_last());
    match instruction {
        Instruction::Event(notice) => {
            if let Event::StoreError { message } = notice.event {
                add(Text::Message, Some(message.clone()));
            }
            let foreign = notice.command.filter(|_| notice.command_source == CommandSource::Other);
            add(Text::Command, foreign.map(String::from));
            add(Text::Bulkhead, notice.bulkhead.map(String::from));
        }
        Instruction::MakeRejection(rejection) => {
            add(Text::Message, Some(rejection.message(name)));
            let differs = rejection.reason != Reason::Open;
            add(Text::Summary, differs.then(|| rejection.summary.text(name)));
        }
        Instruction::Run { injection, .. } => {
            add(Text::Message, (injection == Injection::Failure).then(|| injected_message(name)));
            if let Some([ticket, began, tag]) = task.permit().map(Permit::to_parts) {
                let parts = [Number::Count(ticket), Number::Time(began), Number::Count(tag)];
                record.values[RUN_PERMIT..][..parts.len()].copy_from_slice(&parts);
            }
        }
        Instruction::Done(ending) if ending.status != Status::Ok => {
            add(Text::Bulkhead, task.bulkhead().map(String::from));
        }
        _ => {}
    }

    row[Column::Kind as usize] = (record.kind as u32).into();
    row[Column::Detail as usize] = record.detail.into();
    row[Column::Attempt as usize] = record.attempt.into();
    row[Column::Error as usize] = (record.error as u32).into();
    row[Column::Command as usize] = (record.command as u32).into();
    row[Column::Texts as usize] = bits.into();
    for (place, value) in row[Column::Values as usize..].iter_mut().zip(&record.values) {
        *place = match *value {
            Number::Absent => NONE,
            Number::Count(count) => float(count),
            Number::Time(time) => millis(time),
            Number::Share(share) => float(share) / float(WHOLE),
        };
    }
    last
}
