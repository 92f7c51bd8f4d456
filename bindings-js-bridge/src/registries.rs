//! Registries. JavaScript holds the breakers that they keep, and only weakly those that they release.

use alloc::{format, string::String, vec::Vec};

use libbreaker_core::{ConfigError, Quoted};

use crate::{Bridge, Shell, Slot, json, refusal};

impl<S: Shell> Bridge<S> {
    /// Makes a registry with no config, which needs none of the code that reads one.
    pub fn create_empty_registry(&mut self) {
        self.add_registry(Ok(self.shell.empty_registry()));
    }

    /// Makes a registry with the given config.
    pub fn create_registry(&mut self, given: u32) -> String {
        let registry = self.shell.empty_registry();
        let configured = self.take_draft(given).and_then(|draft| S::configure(&registry, draft));
        self.add_registry(configured.map(|()| registry))
    }

    /// Leaves the number of a new registry in `Value`.
    pub fn add_registry(&mut self, registry: Result<S::Registry, ConfigError>) -> String {
        refusal(registry.map(|registry| {
            self.buffer.set(Slot::Value, self.registries.insert(registry) as f64);
        }))
    }

    pub fn registry(&self, registry: u32) -> Option<&S::Registry> {
        self.registries.get(registry as usize)
    }

    /// Replaces its config with the given one. Each of its breakers then needs a visit.
    pub fn configure_registry(&mut self, registry: u32, given: u32) -> String {
        refusal(self.take_draft(given).and_then(|draft| match self.registry(registry) {
            Some(registry) => S::configure(registry, draft),
            None => Ok(()),
        }))
    }

    pub fn drop_registry(&mut self, registry: u32) {
        self.registries.try_remove(registry as usize);
    }

    pub fn clear(&mut self, registry: u32) {
        self.registry(registry).map(S::clear);
    }

    /// Marks the breaker called `name` as just used, and keeps it again if it was released.
    pub fn touch(&mut self, registry: u32, name: String) {
        let released = self.registry(registry).and_then(|registry| S::touch(registry, &name));
        self.list_released(released.unwrap_or_default());
    }

    pub(crate) fn list_released(&mut self, released: Vec<u32>) {
        let count = self.list(released);
        self.buffer.set(Slot::Released, count.into());
    }

    /// Lists the breakers to show, or all that are alive.
    pub fn list_breakers(&mut self, registry: u32, all: bool) -> u32 {
        self.list(self.registry(registry).map(|it| S::breakers(it, all)).unwrap_or_default())
    }

    /// Pairs of a name and a snapshot, as JSON.
    pub fn bulkheads(&mut self, registry: u32) -> String {
        let mut list = String::from("[");
        for (name, snapshot) in &self.registry(registry).map(S::bulkheads).unwrap_or_default() {
            list += if list.len() == 1 { "" } else { "," };
            list += &format!("[{},{}]", Quoted(name), json::object(&snapshot.fields()));
        }
        list + "]"
    }

    /// The metrics as of each breaker's last visit.
    pub fn prometheus(&mut self, registry: u32) -> String {
        let Some(registry) = self.registry(registry) else { return String::new() };
        let mut snapshots = Vec::new();
        for id in S::breakers(registry, false) {
            self.read(id, 0.0, &mut |breaker, turn| snapshots.push(breaker.snapshot(turn)));
        }
        S::metrics(registry, &snapshots)
    }
}
