//! The numbers that JavaScript and the bridge both read and write.

use core::cell::Cell;

use libbreaker_core::lane::{Durations, LaneWord};
use libbreaker_core::time::{NEVER, Nanos};
use libbreaker_core::{Breaker, Permit, Tally};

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

    /// Gives the breaker what JavaScript has counted on its lane.
    #[inline]
    pub(crate) fn hand_in(self, breaker: &mut Breaker) {
        breaker.absorb(Tally {
            generation: self.count(Slot::Generation),
            admitted: self.count(Slot::Admitted),
            succeeded: self.count(Slot::Succeeded),
        });
        if self.get(Slot::Durations) >= 0.0 {
            let mut durations = Durations::default();
            for (count, cell) in durations.iter_mut().zip(&self.0[Slot::Durations as usize..]) {
                *count = cell.get() as i64 as u64;
            }
            breaker.absorb_durations(&durations);
        }
    }

    /// A permit from the lane, or that of a call whose body has broken.
    pub(crate) fn permit(self) -> Permit {
        let tag =
            u64::from(self.count(Slot::EarlierSuccesses) as u32) << 16 | self.count(Slot::Tag);
        Permit::from_parts([self.count(Slot::Ticket), nanos(self.get(Slot::Began)), tag])
    }

    #[inline]
    pub(crate) fn set_lane(self, breaker: &Breaker) {
        let set = |word: LaneWord, value| self.0[Slot::Lane as usize + word as usize].set(value);
        let Some(terms) = breaker.lane_terms() else { return set(LaneWord::Flags, 0.0) };
        self.set(Slot::Generation, float(terms.generation));
        set(LaneWord::Tickets, float(terms.next_ticket));
        set(LaneWord::Successes, terms.successes.into());
        set(LaneWord::FirstTicket, float(terms.first_ticket));
        set(LaneWord::Until, millis(terms.until));
        set(LaneWord::Slots, terms.slots as f64);
        set(LaneWord::LastTicket, terms.last_ticket as f64);
        set(LaneWord::Quick, millis(terms.quick));
        set(LaneWord::Allowance, millis(terms.allowance));
        set(LaneWord::Flags, float(terms.flags));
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
