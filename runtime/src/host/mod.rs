//! The core made safe for threads and forks, for the Rust API and the bindings to build on.
//! It is no part of the stable API.

mod clock;
mod engine;
mod file;
mod hub;
mod lane;
mod lock;
mod manual;

pub use clock::{Time, system_now};
pub use engine::{Engine, Host, Setup};
pub use file::{Format, parse_config};
pub use hub::{Hub, Obtained};
pub use libbreaker_core as core;
pub use lock::{Guarded, Rank, forks};
pub use manual::{Alarm, ManualClock};
