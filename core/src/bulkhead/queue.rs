//! The calls that wait, in lines that any of them can leave in constant time.

use alloc::vec::Vec;
use core::task::Waker;

use slab::Slab;

use crate::time::{NEVER, Nanos};

/// Where a waiter stands. They are listed in the order in which they are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Line {
    /// A slot is kept for it, and a token too unless the bulkhead is shared.
    Granted,
    /// It was absent and is back, so it goes before those that never lost their turn.
    Returned,
    Waiting,
    /// It was woken and did not come, so it is passed over until it does.
    Absent,
}

const LINES: [Line; 4] = [Line::Granted, Line::Returned, Line::Waiting, Line::Absent];

/// Names a waiter. The number tells it from a later one at the same index.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WaiterId {
    pub(super) index: usize,
    pub(super) number: u64,
}

#[derive(Debug)]
pub(super) struct Waiter {
    pub number: u64,
    pub line: Line,
    pub gives_up: Nanos,
    /// When it will look again without being woken.
    pub looks_at: Nanos,
    /// When it was first woken since it last looked, or [`NEVER`].
    pub woken_at: Nanos,
    /// `None` once woken.
    pub waker: Option<Waker>,
    /// The same call in the shared bulkhead's queue, if its breaker uses one.
    pub shared: WaiterId,
    previous: Option<usize>,
    next: Option<usize>,
}

impl Waiter {
    pub fn wake(&mut self, now: Nanos, wakers: &mut Vec<Waker>) {
        self.woken_at = self.woken_at.min(now);
        wakers.extend(self.waker.take());
    }
}

/// The ends of one doubly linked line, and its length.
#[derive(Clone, Copy, Debug, Default)]
struct Ends {
    first: Option<usize>,
    last: Option<usize>,
    length: u64,
}

#[derive(Debug)]
pub(super) struct Queue {
    pub waiters: Slab<Waiter>,
    lines: [Ends; LINES.len()],
    /// When the next token arrives, if that is all that the next waiter needs.
    pub token_due: Nanos,
    /// Until when the waiters have to show that they can run, after they were last all woken.
    pub roll_call_ends: Nanos,
}

impl Default for Queue {
    fn default() -> Self {
        let lines = Default::default();
        Self { waiters: Slab::new(), lines, token_due: NEVER, roll_call_ends: 0 }
    }
}

impl Queue {
    pub fn length(&self, line: Line) -> u64 {
        self.lines[line as usize].length
    }

    pub fn first(&self, line: Line) -> Option<usize> {
        self.lines[line as usize].first
    }

    pub fn last(&self, line: Line) -> Option<usize> {
        self.lines[line as usize].last
    }

    /// The waiter that gets the next grant.
    pub fn next_up(&self) -> Option<usize> {
        self.first(Line::Returned).or(self.first(Line::Waiting))
    }

    /// Every waiter, line by line.
    pub fn in_order(&self) -> Vec<usize> {
        let mut all = Vec::new();
        for line in LINES {
            let mut at = self.first(line);
            while let Some(index) = at {
                all.push(index);
                at = self.waiters[index].next;
            }
        }
        all
    }

    /// The waiter's index, unless it has been removed.
    pub fn find(&self, id: WaiterId) -> Option<usize> {
        self.waiters.get(id.index).filter(|waiter| waiter.number == id.number).map(|_| id.index)
    }

    pub fn join(&mut self, number: u64, gives_up: Nanos, shared: WaiterId) -> WaiterId {
        let index = self.waiters.insert(Waiter {
            number,
            line: Line::Waiting,
            gives_up,
            looks_at: 0,
            woken_at: NEVER,
            waker: None,
            shared,
            previous: None,
            next: None,
        });
        self.link(index, Line::Waiting);
        WaiterId { index, number }
    }

    /// Its waker goes to `wakers`, since dropping one may run the host's code.
    pub fn remove(&mut self, index: usize, wakers: &mut Vec<Waker>) -> Waiter {
        self.unlink(index);
        let mut waiter = self.waiters.remove(index);
        wakers.extend(waiter.waker.take());
        waiter
    }

    /// Moves a waiter to the back of a line.
    pub fn move_to(&mut self, index: usize, line: Line) {
        self.unlink(index);
        self.link(index, line);
    }

    fn link(&mut self, index: usize, line: Line) {
        let ends = &mut self.lines[line as usize];
        let previous = ends.last.replace(index);
        ends.length += 1;
        *previous.map_or(&mut ends.first, |last| &mut self.waiters[last].next) = Some(index);
        let waiter = &mut self.waiters[index];
        (waiter.line, waiter.previous, waiter.next) = (line, previous, None);
    }

    fn unlink(&mut self, index: usize) {
        let Waiter { line, previous, next, .. } = self.waiters[index];
        let ends = &mut self.lines[line as usize];
        ends.length -= 1;
        *previous.map_or(&mut ends.first, |before| &mut self.waiters[before].next) = next;
        *next.map_or(&mut ends.last, |after| &mut self.waiters[after].previous) = previous;
    }
}
