//! Stands in for the store in a build without the `fleet` feature: none can be opened.

use std::sync::Arc;

use libbreaker_core::fleet::full::FullReply;
use libbreaker_core::{Breaker, ConfigError};

use crate::Engine;

#[derive(Debug)]
pub(crate) enum Store {}

impl Store {
    pub fn open(_: &str) -> Result<Arc<Self>, ConfigError> {
        Err(ConfigError::new(
            "store: this build has no store; enable the `redis` feature, or `fleet` for a folder alone",
        ))
    }

    pub fn ready(&self) -> bool {
        match *self {}
    }

    pub fn start(&self) {
        match *self {}
    }

    pub fn is_up(&self) -> bool {
        match *self {}
    }

    pub fn known(&self, _: &str) -> Option<FullReply> {
        match *self {}
    }

    pub fn leave(&self) {
        match *self {}
    }
}

#[derive(Debug)]
pub(crate) struct Link {
    pub store: Arc<Store>,
}

impl Link {
    pub fn new<H>(store: Arc<Store>, _: &Arc<Engine<H>>) -> Self {
        Self { store }
    }

    pub fn keep_up(&mut self, _: &Breaker) {}

    pub fn after_fork(&mut self) {}
}

/// Does nothing, as there is no fleet to rejoin.
pub fn rejoin() {}
