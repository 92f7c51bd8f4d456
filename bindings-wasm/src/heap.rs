//! The allocator, and how the module's memory grows.
//!
//! V8 may collect its whole heap each time that the memory grows. Growing a page at a time would make
//! a burst of calls quadratic, so the memory grows by half of its size.

use core::alloc::Layout;
use core::arch::wasm32::{memory_grow, memory_size};
use core::ptr::NonNull;

use talc::base::{Talc, binning::Binning};
use talc::{cell::TalcSyncCell, source::Source, wasm::WasmBinning};

const PAGE: usize = 64 * 1024;

#[global_allocator]
static ALLOCATOR: TalcSyncCell<Heap, WasmBinning> = TalcSyncCell::new_wasm(Heap { end: None });

#[derive(Debug)]
struct Heap {
    end: Option<NonNull<u8>>,
}

// SAFETY: `acquire` does not allocate.
unsafe impl Source for Heap {
    /// The allocator calls this again until it has enough.
    fn acquire<B: Binning>(talc: &mut Talc<Self, B>, _: Layout) -> Result<(), ()> {
        let pages = memory_size::<0>().div_ceil(2);
        let start = memory_grow::<0>(pages).checked_mul(PAGE).ok_or(())? as *mut u8;
        talc.source.end = match talc.source.end {
            Some(end) if end.as_ptr() == start => {
                // SAFETY: the new pages follow the heap, and nothing uses them yet.
                Some(unsafe { talc.extend(end, start.wrapping_add(pages * PAGE)) })
            }
            // SAFETY: nothing uses the new pages yet.
            _ => unsafe { talc.claim(start, pages * PAGE) },
        };
        Ok(())
    }
}
