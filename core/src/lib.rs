//! The state machine behind libbreaker.
#![no_std]

extern crate alloc;

pub mod http;
