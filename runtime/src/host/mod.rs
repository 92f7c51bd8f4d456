//! The core made safe for threads and forks, for the Rust API and the bindings to build on.
//! It is no part of the stable API.

mod clock;
mod engine;
mod file;
mod hub;
mod lane;
mod lock;
mod manual;
#[cfg_attr(not(feature = "redis"), path = "no_store.rs")]
mod store;

pub use clock::{Time, system_now};
pub use engine::{Engine, Host, Setup};
pub use file::{Format, parse_config};
pub use hub::{Hub, Obtained};
pub use libbreaker_core as core;
#[cfg(test)]
pub(crate) use lock::TAKEN;
pub use lock::{Guarded, Rank, forks};
pub use manual::{Alarm, ManualClock};
pub use store::rejoin;
