//! The probes that are running on this thread, one inside another.

use std::cell::Cell;
use std::ptr;

use libbreaker_core::protocol::Task;

use crate::Engine;

/// One probe, on the stack of [`probing`].
struct Probe {
    /// Only ever compared.
    engine: *const (),
    ticket: u64,
    outer: *const Probe,
}

thread_local!(static INNERMOST: Cell<*const Probe> = const { Cell::new(ptr::null()) });

impl Drop for Probe {
    fn drop(&mut self) {
        INNERMOST.set(self.outer);
    }
}

/// Runs a target, or polls it once. `probe` is that of its `Run` instruction.
#[inline]
pub fn probing<H, R>(engine: &Engine<H>, probe: Option<u64>, target: impl FnOnce() -> R) -> R {
    let Some(ticket) = probe else { return target() };
    let probe = Probe { engine: ptr::from_ref(engine).cast(), ticket, outer: INNERMOST.get() };
    INNERMOST.set(&raw const probe);
    target()
}

/// Makes a new task part of the probe of `engine` that the caller is inside, if there is one.
#[inline]
pub fn join_probe<H>(engine: &Engine<H>, task: &mut Task) {
    let mut next = INNERMOST.get();
    // SAFETY: a probe is in this thread's list only while `probing` runs further up its stack.
    while let Some(probe) = unsafe { next.as_ref() } {
        if ptr::addr_eq(probe.engine, engine) {
            return task.set_probe(probe.ticket);
        }
        next = probe.outer;
    }
}
