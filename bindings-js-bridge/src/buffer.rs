//! The numbers that JavaScript and the bridge both read and write.

use core::cell::Cell;

use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Lane, Permit, Tally};

use crate::{Column, RECORD_VALUES, RECORDS_SHOWN, Slot};

/// Stands for a time or a number that is absent.
pub const NONE: f64 = -1.0;

/// The numbers of one record.
pub type Row = [f64; ROW_LENGTH];
const ROW_LENGTH: usize = Column::Values as usize + RECORD_VALUES;

/// The memory of a `Float64Array`.
#[derive(Clone, Copy)]
pub struct Buffer(pub &'static [Cell<f64>; Buffer::LENGTH]);

impl Buffer {
    pub const LENGTH: usize = Slot::Records as usize + RECORDS_SHOWN * ROW_LENGTH;

    #[inline]
    pub(crate) fn get(self, slot: Slot) -> f64 {
        self.0[slot as usize].get()
    }

    #[inline]
    pub(crate) fn count(self, slot: Slot) -> u64 {
        self.get(slot) as i64 as u64
    }

    #[inline]
    pub(crate) fn small(self, slot: Slot) -> u32 {
        self.get(slot) as i32 as u32
    }

    #[inline]
    pub(crate) fn set(self, slot: Slot, value: f64) {
        self.0[slot as usize].set(value);
    }

    #[inline]
    pub(crate) fn tally(self) -> Tally {
        Tally {
            generation: self.count(Slot::Generation),
            admitted: self.count(Slot::Admitted),
            succeeded: self.count(Slot::Succeeded),
        }
    }

    /// The permit of a call on the lane, or of one whose body has broken.
    pub(crate) fn permit(self) -> Permit {
        let (ticket, began) = (self.count(Slot::Ticket), nanos(self.get(Slot::Began)));
        if self.get(Slot::Tag) < 0.0 {
            Permit::on_lane(ticket, self.count(Slot::EarlierSuccesses) as u32, Some(began))
        } else {
            Permit::from_parts([ticket, began, self.count(Slot::Tag)])
        }
    }

    #[inline]
    pub(crate) fn set_lane(self, lane: Option<Lane>) {
        self.set(Slot::LaneUntil, lane.map_or(NONE, |lane| millis(lane.until)));
        let Some(lane) = lane else { return };
        self.set(Slot::Generation, float(lane.generation));
        self.set(Slot::FirstTicket, float(lane.first_ticket));
        self.set(Slot::NextTicket, float(lane.next_ticket));
        self.set(Slot::Successes, lane.successes.into());
        self.set(Slot::Allowance, millis(lane.allowance));
    }

    /// Writes a record at this place among those shown, if the buffer reaches so far.
    #[inline]
    pub(crate) fn set_row(self, place: usize, row: &Row) {
        let rows = self.0[Slot::Records as usize..].as_chunks::<ROW_LENGTH>().0;
        let Some(cells) = rows.get(place) else { return };
        for column in 0..ROW_LENGTH {
            cells[column].set(row[column]);
        }
    }
}

/// No count reaches the sign bit, and x86 converts only signed numbers in one step.
#[inline]
pub fn float(count: u64) -> f64 {
    count as i64 as f64
}

// Times cross in whole microseconds, which a double holds exactly for centuries. They are rounded up
// on the way out, so that a time which JavaScript has waited for has also come for the core.

#[inline]
pub fn nanos(millis: f64) -> Nanos {
    ((millis * 1000.0 + 0.5) as u64).saturating_mul(1000)
}

#[inline]
pub fn millis(time: Nanos) -> f64 {
    if time == NEVER { f64::INFINITY } else { float(time.div_ceil(1000)) / 1000.0 }
}

/// A time that is absent if negative.
#[inline]
pub fn optional(millis: f64) -> Option<Nanos> {
    (millis >= 0.0).then(|| nanos(millis))
}
