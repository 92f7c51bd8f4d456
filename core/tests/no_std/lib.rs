//! Stops compiling if the core ever links std, whose panic handler would clash with this one.
#![no_std]

pub use libbreaker_core::*;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unreachable!()
}
