//! The public API, in one program so that it links once.

mod adaptive;
mod asynchronous;
mod blame;
mod calls;
mod events;
mod extending;
#[cfg(feature = "fleet")]
mod folder;
mod hedging;
#[cfg(feature = "tower")]
mod http;
#[cfg(feature = "tower")]
mod http_hedging;
mod injection;
mod lane;
mod memory;
mod registry;
mod scenarios;
#[cfg(feature = "redis")]
mod store;
mod support;
mod threads;
mod yaml;
