//! A circuit breaker with timeouts, retries and bulkheads, for closures and futures.
//!
//! ```
//! use libbreaker::{Breaker, Options};
//! use std::time::Duration;
//!
//! # fn charge(_: u32) -> std::io::Result<&'static str> { Ok("paid") }
//! let options = Options::new().failure_rate(0.5).open_for(Duration::from_secs(30));
//! let payments = Breaker::new("payments", options)?;
//!
//! let receipt = payments.execute_or(|_| charge(42), |_| Ok("queued for later"))?;
//! # Ok::<(), libbreaker::BoxError>(())
//! ```
//!
//! Start with [`Breaker`]. A [`Registry`] keeps breakers by name and reads config files.
//!
//! | Feature | Adds |
//! |---|---|
//! | `fleet` | a registry's `store` in a folder, by which the processes of a machine open and close together |
//! | `redis` (default) | `fleet`, and a `store` in Redis |
//! | `tokio` | tokio's timers for calls inside a runtime that has them; other async calls share one timer thread |
//! | `tower` | `tower::BreakerLayer`, for HTTP clients |
//! | `tracing` | `Breaker::trace` and `Registry::trace` |
#![warn(missing_docs)]

mod breaker;
mod call;
mod ending;
mod error;
mod event;
mod executor;
pub mod grpc_rules;
mod hedge;
mod hooks;
pub mod http_rules;
mod interpreter;
mod lane;
mod listeners;
mod log_guard;
mod nested;
mod options;
mod permit;
mod refuser;
mod registry;
mod registry_snapshot;
mod run;
mod setters;
mod setting;
mod snapshot;
mod state;
mod storage;
mod timer;
#[cfg(feature = "tower")]
pub mod tower;
#[cfg(feature = "tracing")]
mod trace;
mod wait;

pub use breaker::Breaker;
pub use call::{Attempt, Call};
pub use ending::CallResult;
pub use error::{Error, InjectedError, Rejected, TimedOut};
pub use event::{Event, Monitor, Opening};
pub use executor::Executor;
#[doc(inline)]
pub use libbreaker_core::{
    ConfigError, EventKind, Form, Mode, Outcome, Reason, Rule, State, Status,
    log_guard::ErrorHistory,
};
#[doc(inline)]
pub use libbreaker_host::ManualClock;
pub use listeners::Subscription;
pub use log_guard::{LogGuard, LogGuardOptions};
pub use options::Options;
pub use permit::Permit;
pub use registry::{Registry, circuit_for, default_registry};
pub use registry_snapshot::{BulkheadSnapshot, RegistrySnapshot};
pub use setting::Setting;
pub use snapshot::Snapshot;
pub use state::CustomState;
pub use storage::{BoxError, MemoryStorage, Storage};
