//! A registry's rules: its layered configuration, and which breakers it keeps.

mod config;
mod draft;
mod roster;

pub use config::Config;
pub use draft::Draft;
/// Another name for [`Handle`].
pub use roster::Handle as Member;
pub use roster::{Handle, Roster};
