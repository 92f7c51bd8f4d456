//! The state machine behind libbreaker.
#![no_std]
