//! The WebAssembly engine: the core alone, on one thread, with no `std`.
#![cfg(target_family = "wasm")]
#![no_std]
#![recursion_limit = "512"]
#![warn(clippy::undocumented_unsafe_blocks)]

extern crate alloc;

mod shell;
mod stack;

use alloc::string::String;
use core::cell::RefCell;

use libbreaker_bridge::Bridge;
use wasm_bindgen::prelude::wasm_bindgen;

#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::arch::wasm32::unreachable()
}

/// A static of a module that has one thread.
struct Global<T>(RefCell<T>);

// SAFETY: without atomics, no other thread can share this module's memory.
#[cfg(not(target_feature = "atomics"))]
unsafe impl<T> Sync for Global<T> {}

static BRIDGE: Global<Option<Bridge<shell::Wasm>>> = Global(RefCell::new(None));

#[inline(never)]
fn bridge() -> core::cell::RefMut<'static, Bridge<shell::Wasm>> {
    core::cell::RefMut::map(BRIDGE.0.borrow_mut(), |it| {
        it.get_or_insert_with(|| Bridge::new(shell::Wasm))
    })
}

/// Where in memory the results are left.
#[wasm_bindgen(js_name = outAddress)]
pub fn out_address() -> *const f64 {
    bridge().out.0.as_ptr()
}

macro_rules! export {
    ($($name:ident($($arg:ident: $type:ident),*) $(-> $result:ident)?;)*) => {$(
        #[wasm_bindgen]
        #[allow(clippy::too_many_arguments)]
        pub fn $name($($arg: $type),*) $(-> $result)? {
            bridge().$name($($arg),*)
        }
    )*};
}

libbreaker_bridge::exports!(export);
