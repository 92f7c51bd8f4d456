//! Instructions, as a binding reads them from its own memory.

use std::borrow::Cow;
use std::ffi::c_char;

use libbreaker_core::protocol::{CommandSource, Injection, Instruction, Notice, Number};
use libbreaker_core::time::Nanos;
use libbreaker_core::{Event, Reason, injected_message, timeout_message};

use crate::convert::{fraction, given, millis, millis_left, sized};
use crate::event::message_of;
use crate::input::probe_number;
use crate::protocol_constants::*;
use crate::status::{Error, Result};
use crate::words::{BREAKER_NONE, reason_number};

/// Resume the task `id` if it is waiting, or as soon as it is. Wakes come first in a list. One may be stale, or come
/// before the woken task's thread has seen its wait, so keep it as a flag.
pub const BREAKER_INSTRUCTION_WAKE: breaker_instruction_kind_t = -1;

const LEAST_TEXT_CAPACITY: usize = 1024;

/// `length` bytes and a NUL, at `text + offset` of the output. A text that does not apply is empty.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct breaker_text_t {
    pub offset: u32,
    pub length: u32,
}

/// One thing for a binding to do. A list holds only kinds that you know, or that you have asked for by a later option.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct breaker_instruction_t {
    pub kind: breaker_instruction_kind_t,
    /// The method, reason, status or injection. Of an event: its `BREAKER_EVENT_` bit is `1 << detail`.
    pub detail: i32,
    /// The attempt that it is about, from 1; for a call that is over, the last.
    pub attempt: u32,
    pub error: breaker_error_source_t,
    pub command_source: breaker_command_source_t,
    pub reserved: u32,
    /// The task to wake, or the slot that is held.
    pub id: u64,
    /// Of an error to make, an injected failure, and the events `opened`, `rejected` and `store_error`: a line for people.
    pub message: breaker_text_t,
    /// Of a rejection to make: the breaker's summary at that moment.
    pub summary: breaker_text_t,
    /// Of an event that another call caused.
    pub command: breaker_text_t,
    /// Of an event: the shared bulkhead that the breaker uses.
    pub bulkhead: breaker_text_t,
    /// At the `BREAKER_AT_` positions. A duration is milliseconds, a time is milliseconds from now, a flag is 0 or 1,
    /// a share is from 0 to 1, a word is its constant, and what does not apply or never comes is `BREAKER_NONE`.
    pub values: [f64; 11],
}

/// Where instructions go. Set the first six fields once, and use it again and again.
#[repr(C)]
pub struct breaker_output_t {
    /// `sizeof(breaker_output_t)`.
    pub size: usize,
    /// `sizeof(breaker_instruction_t)`.
    pub instruction_size: usize,
    pub instructions: *mut breaker_instruction_t,
    /// 1 or more. 16 is seldom too few.
    pub capacity: usize,
    /// NULL if you want no texts.
    pub text: *mut c_char,
    /// 1024 or more. A text is cut only if those of one instruction do not fit in all of it.
    pub text_capacity: usize,
    /// How many instructions were written.
    pub count: usize,
    /// Not 0 if the list goes on: do these, and then give `BREAKER_INPUT_MORE`.
    pub more: u32,
    pub reserved: u32,
}

/// An instruction whose texts have no place yet.
#[derive(Default)]
pub(crate) struct Entry<'a> {
    pub instruction: breaker_instruction_t,
    /// The command, bulkhead, message and summary. Those that can be long come last, and are cut first.
    texts: [Cow<'a, str>; 4],
    summary_is_message: bool,
}

impl<'a> Entry<'a> {
    pub fn wake(id: u64) -> Self {
        let (kind, values) = (BREAKER_INSTRUCTION_WAKE, std::array::from_fn(|_| BREAKER_NONE));
        let instruction = breaker_instruction_t { kind, id, values, ..Default::default() };
        Self { instruction, ..Self::default() }
    }

    /// `name` is the breaker's, if texts are wanted.
    pub fn new(instruction: Instruction<'a>, name: Option<&str>, now: Nanos) -> Self {
        let record = instruction.record();
        let mut flat = breaker_instruction_t {
            kind: record.kind as i32,
            detail: record.detail as i32,
            attempt: record.attempt,
            error: record.error as i32,
            command_source: record.command as i32,
            values: record.values.map(|value| match value {
                Number::Absent => BREAKER_NONE,
                Number::Count(count) => count as f64,
                Number::Time(length) => millis(Some(length)),
                Number::Share(share) => fraction(Some(share)),
            }),
            ..Default::default()
        };
        // C counts reasons from 1, and has no use for the breaker's own clock.
        match instruction {
            Instruction::MakeRejection(rejection) => flat.detail = reason_number(rejection.reason),
            Instruction::Event(Notice { event: Event::Rejected { rejection, .. }, .. }) => {
                flat.values[BREAKER_AT_EVENT_REJECTED_REASON] =
                    reason_number(rejection.reason).into();
            }
            Instruction::Run { until, probe, resume_at, .. } => {
                flat.values[BREAKER_AT_RUN_RESUME_AT] = millis_left(resume_at, now);
                flat.values[BREAKER_AT_RUN_PROBE] = probe_number(probe);
                flat.values[BREAKER_AT_RUN_UNTIL] = millis_left(until, now);
            }
            Instruction::Wait { until, .. } => {
                flat.values[BREAKER_AT_WAIT_UNTIL] = millis_left(until, now);
            }
            Instruction::HoldSlot { until, .. } => {
                flat.values[BREAKER_AT_HOLD_SLOT_UNTIL] = millis_left(until, now);
            }
            Instruction::Permit(permit) => {
                flat.values.fill(BREAKER_NONE);
                flat.values[BREAKER_AT_PERMIT_PROBE] = probe_number(permit.probe());
            }
            _ => {}
        }
        let mut entry = Self { instruction: flat, ..Self::default() };
        if let Some(name) = name {
            entry.add_texts(instruction, name);
        }
        entry
    }

    fn add_texts(&mut self, instruction: Instruction<'a>, name: &str) {
        let [command, bulkhead, message, summary] = &mut self.texts;
        match instruction {
            Instruction::Event(notice) => {
                let of_other = notice.command_source == CommandSource::Other;
                *command = notice.command.filter(|_| of_other).unwrap_or_default().into();
                *bulkhead = notice.bulkhead.unwrap_or_default().into();
                *message = message_of(notice.event, name).unwrap_or_default().into();
            }
            Instruction::MakeRejection(rejection) => {
                *message = rejection.message(name).into();
                self.summary_is_message = rejection.reason == Reason::Open;
                if !self.summary_is_message {
                    *summary = rejection.summary.text(name).into();
                }
            }
            Instruction::Run { injection: Injection::Failure, .. } => {
                *message = injected_message(name).into();
            }
            Instruction::MakeTimeout { allowed } => {
                *message = timeout_message(name, allowed).into();
            }
            _ => {}
        }
    }

    pub fn into_owned(self) -> Entry<'static> {
        let Self { instruction, texts, summary_is_message } = self;
        Entry { instruction, texts: texts.map(|text| text.into_owned().into()), summary_is_message }
    }
}

/// Fills a checked `breaker_output_t`.
pub(crate) struct Writer {
    target: *mut breaker_output_t,
    output: breaker_output_t,
    text_used: usize,
}

impl Writer {
    /// The struct and the memory that it names must be the caller's to write while the writer lasts.
    pub unsafe fn new(target: *mut breaker_output_t) -> Result<Self> {
        // SAFETY: the caller's struct is NULL, or as long as its `size` says.
        let mut output = unsafe { sized("output", target) }?;
        (output.count, output.more) = (0, 0);
        // SAFETY: `sized` has found it long enough.
        unsafe { ((*target).count, (*target).more) = (0, 0) };
        given("output.instructions", (!output.instructions.is_null()).then_some(()))?;
        let (size, least) = (output.instruction_size, size_of::<breaker_instruction_t>());
        let mistake = if size < least || size % align_of::<breaker_instruction_t>() != 0 {
            format!("output.instruction_size is {size}; set it to sizeof(breaker_instruction_t)")
        } else if output.capacity == 0 {
            "output.capacity must be 1 or more".into()
        } else if !output.text.is_null() && output.text_capacity < LEAST_TEXT_CAPACITY {
            format!("output.text_capacity must be {LEAST_TEXT_CAPACITY} or more")
        } else {
            // Offsets have 32 bits.
            output.text_capacity = output.text_capacity.min(u32::MAX as usize);
            return Ok(Self { target, output, text_used: 1 });
        };
        Err(Error::argument(mistake))
    }

    pub fn wants_texts(&self) -> bool {
        !self.output.text.is_null()
    }

    pub fn is_full(&self) -> bool {
        self.output.count == self.output.capacity
    }

    /// False if the entry has to wait for the next output.
    pub fn add(&mut self, entry: &Entry) -> bool {
        let mut instruction = entry.instruction;
        let texts = entry.texts.iter().filter(|text| !text.is_empty());
        let needed = texts.map(|text| text.len() + 1).sum::<usize>();
        let has_texts = needed > 0 && self.wants_texts();
        let crowded = self.text_used > 1 && self.text_used + needed > self.output.text_capacity;
        if self.is_full() || has_texts && crowded {
            return false;
        }
        if has_texts {
            [instruction.command, instruction.bulkhead, instruction.message, instruction.summary] =
                entry.texts.each_ref().map(|text| self.add_text(text));
            if entry.summary_is_message {
                instruction.summary = instruction.message;
            }
        }
        let breaker_output_t { instructions, instruction_size, count, .. } = self.output;
        // SAFETY: the array has `capacity` elements of `instruction_size` bytes, and is not full.
        unsafe {
            let place = instructions.byte_add(count * instruction_size);
            place.write(instruction);
            place.add(1).cast::<u8>().write_bytes(0, instruction_size - size_of_val(&instruction));
        }
        self.output.count += 1;
        true
    }

    fn add_text(&mut self, text: &str) -> breaker_text_t {
        let room = (self.output.text_capacity - self.text_used).saturating_sub(1);
        let mut length = text.len().min(room);
        while !text.is_char_boundary(length) {
            length -= 1;
        }
        if length == 0 {
            return breaker_text_t::default();
        }
        let offset = self.text_used;
        // SAFETY: `room` leaves space for the bytes and a NUL within `text_capacity`.
        unsafe {
            let place = self.output.text.cast::<u8>().add(offset);
            place.copy_from_nonoverlapping(text.as_ptr(), length);
            place.add(length).write(0);
        }
        self.text_used += length + 1;
        breaker_text_t { offset: offset as u32, length: length as u32 }
    }

    pub fn finish(self, more: bool) {
        if self.wants_texts() {
            // SAFETY: the text has room. Its first byte is the NUL that every empty text points to.
            unsafe { self.output.text.write(0) };
        }
        // SAFETY: `new` has checked the struct.
        unsafe { ((*self.target).count, (*self.target).more) = (self.output.count, more.into()) };
    }
}
