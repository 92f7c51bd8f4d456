//! Gives the core what it needs from an operating system: locks that survive a fork, clocks,
//! config files and the connection to a store. It decides nothing about a call.
//!
//! The `libbreaker` crate and the native bindings are built on this one. Applications should use
//! those: this crate's API follows their needs, and may change in any release.
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod blocker;
mod clock;
mod engine;
mod file;
mod hub;
mod lane;
mod limit;
mod listeners;
mod lock;
mod manual;
#[cfg(feature = "fleet")]
pub mod operator;
pub mod probe;
#[cfg_attr(not(feature = "fleet"), path = "no_store.rs")]
mod store;

pub use blocker::Blocker;
pub use clock::{Time, system_now};
pub use engine::{Engine, Host, Setup, first_audience};
pub use file::{Format, Variables, load_config, parse_config};
pub use hub::{Hub, Obtained};
pub use lane::{Entry, Exit};
pub use limit::{limited, nearest_limit};
pub use listeners::Listeners;
#[cfg(feature = "count-locks")]
pub use lock::TAKEN;
pub use lock::{Guarded, Rank, forks};
pub use manual::{Alarm, ManualClock};
pub use store::rejoin;
