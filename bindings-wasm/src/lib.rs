//! The WebAssembly engine: the core alone, on one thread, with no `std`.
#![cfg(target_family = "wasm")]
#![no_std]
#![recursion_limit = "4096"]
#![warn(clippy::undocumented_unsafe_blocks)]

extern crate alloc;

mod heap;
mod shell;
mod stack;

use alloc::string::String;
use core::cell::{Cell, RefCell, RefMut};

use libbreaker_bridge::{Bridge, Buffer};
use wasm_bindgen::prelude::wasm_bindgen;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

/// A static of a module that has one thread.
struct Global<T>(T);

// SAFETY: without atomics, no other thread can share this module's memory.
#[cfg(not(target_feature = "atomics"))]
unsafe impl<T> Sync for Global<T> {}

static BUFFER: Global<[Cell<f64>; Buffer::LENGTH]> =
    Global([const { Cell::new(0.0) }; Buffer::LENGTH]);
static BRIDGE: Global<RefCell<Option<Bridge<shell::Wasm>>>> = Global(RefCell::new(None));

#[inline(never)]
fn bridge() -> RefMut<'static, Bridge<shell::Wasm>> {
    RefMut::map(BRIDGE.0.borrow_mut(), |bridge| {
        bridge.get_or_insert_with(|| Bridge::new(shell::Wasm, Buffer(&BUFFER.0)))
    })
}

/// Where the buffer is in memory. JavaScript makes the view itself, since doing that here with js-sys
/// would add a kilobyte to the gzipped bundle.
#[wasm_bindgen]
pub fn buffer_address() -> *const f64 {
    BUFFER.0.as_ptr().cast()
}

macro_rules! export {
    ($($name:ident($($arg:ident: $type:ident),*) $(-> $result:ident)?;)*) => {$(
        #[wasm_bindgen]
        #[allow(clippy::too_many_arguments)]
        pub fn $name($($arg: $type),*) $(-> $result)? {
            bridge().$name($($arg.into()),*)
        }
    )*};
}

libbreaker_bridge::exports!(export);
