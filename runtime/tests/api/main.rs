//! The public API, in one program so that it links once.

mod asynchronous;
mod blame;
mod calls;
mod events;
mod extending;
#[cfg(feature = "tower")]
mod http;
mod memory;
mod registry;
mod scenarios;
#[cfg(feature = "redis")]
mod store;
mod support;
mod threads;
mod yaml;
