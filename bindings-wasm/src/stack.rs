//! Checks that the JavaScript engine's stack has room for a call into this module.
//!
//! A stack overflow in WebAssembly runs no destructor, so it would leave a breaker half changed, the
//! bridge borrowed and the shadow stack's pointer too low. `build.js` therefore has every export
//! call [`check_stack`] first, which changes nothing and so may overflow safely.

use wasm_bindgen::prelude::wasm_bindgen;

static ZERO: f64 = 0.0;

/// `check_stack() - (check_stack() - (… - $last))`, with twice the calls for each `x`.
macro_rules! nested {
    ([] $last:expr) => { check_stack() - $last };
    ([x $($x:tt)*] $last:expr) => { nested!([$($x)*] nested!([$($x)*] $last)) };
}

/// Overflows the stack unless it has 16 KB of room. The deepest export needs less than a quarter of that.
///
/// A large frame takes nanoseconds, where as much stack in small ones would take a microsecond. It is
/// a single frame because Firefox checks that each would fit, but takes only the part that is used.
#[wasm_bindgen]
#[inline(never)]
pub fn check_stack() -> f64 {
    // SAFETY: the pointer comes from a reference. The read is volatile so that no optimizer
    // knows the result, and the branch and its calls are kept.
    let zero = unsafe { core::ptr::read_volatile(&ZERO) };
    if zero > 0.0 {
        // This never runs, but the frame must have room for its 2,048 pending results.
        return nested!([x x x x x x x x x x x] zero);
    }
    zero
}
