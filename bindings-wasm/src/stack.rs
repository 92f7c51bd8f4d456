//! Checks that the JavaScript engine's stack has room for a call into this module.
//!
//! A stack overflow in WebAssembly runs no destructor, so it would leave a breaker half changed, the
//! bridge borrowed and the shadow stack's pointer too low. `build.js` therefore has every export
//! call [`check_stack`] first, which changes nothing and so may overflow safely.

use wasm_bindgen::prelude::wasm_bindgen;

/// How many frames of about 2 KB must fit. The deepest export needs less than a quarter of that.
const FRAMES: u32 = 8;

static NEVER: bool = false;

/// `descend(0) - (descend(0) - (… - $last))`, with twice the calls for each `x`.
macro_rules! nested {
    ([] $last:expr) => { descend(0) - $last };
    ([x $($x:tt)*] $last:expr) => { nested!([$($x)*] nested!([$($x)*] $last)) };
}

/// Overflows the stack unless there is room for any other export.
#[wasm_bindgen]
pub fn check_stack() -> f64 {
    descend(FRAMES)
}

/// A few large frames take nanoseconds, where as much stack in small ones would take a microsecond.
#[inline(never)]
fn descend(frames: u32) -> f64 {
    // SAFETY: the pointer comes from a reference. The read is volatile so that the branch is kept.
    if unsafe { core::ptr::read_volatile(&NEVER) } {
        // This never runs, but every frame must have room for its 256 pending results.
        return nested!([x x x x x x x x] 0.0);
    }
    if frames == 0 { 0.0 } else { descend(frames - 1) + 1.0 }
}
