//! Registries. JavaScript holds the breakers that they keep, and only weakly those that they release.

use alloc::{format, string::String, vec::Vec};

use libbreaker_core::{Quoted, prometheus};

use crate::out::{Slot, json, json_ids, json_list, refusal};
use crate::{Bridge, Shell};

impl<S: Shell> Bridge<S> {
    /// Makes a registry with the given config.
    pub fn create_registry(&mut self) -> String {
        let registry = self.take_draft().and_then(|draft| self.shell.create_registry(draft));
        self.add_registry(registry)
    }

    /// Leaves the number of a new registry in `Value`.
    pub fn add_registry(
        &mut self,
        registry: Result<S::Registry, libbreaker_core::ConfigError>,
    ) -> String {
        refusal(registry.map(|registry| {
            let id = self.registries.insert(registry);
            self.out.count(Slot::Value, id.into());
        }))
    }

    pub fn registry(&self, registry: u32) -> Option<&S::Registry> {
        self.registries.get(registry)
    }

    pub fn configure_registry(&mut self, registry: u32) -> String {
        refusal(self.take_draft().and_then(|draft| match self.registry(registry) {
            Some(registry) => self.shell.configure(registry, draft),
            None => Ok(()),
        }))
    }

    pub fn drop_registry(&mut self, registry: u32) {
        self.registries.remove(registry);
    }

    pub fn clear(&mut self, registry: u32) {
        self.registry(registry).map(S::clear);
    }

    /// Marks the breaker called `name` as just used, and keeps it again if it was released.
    pub fn touch(&mut self, registry: u32, name: String) {
        let released = self.registry(registry).and_then(|registry| S::touch(registry, &name));
        self.release(released.unwrap_or_default());
    }

    pub(crate) fn release(&mut self, released: Vec<u32>) {
        self.out.flag(Slot::Released, !released.is_empty());
        self.released = released;
    }

    /// The breakers that the latest `touch` or `create` released, as JSON.
    pub fn released(&mut self) -> String {
        json_ids(&self.released)
    }

    /// The breakers to show, or all that are alive, as JSON.
    pub fn members(&mut self, registry: u32, all: bool) -> String {
        json_ids(&self.registry(registry).map(|it| S::members(it, all)).unwrap_or_default())
    }

    /// Pairs of a name and a snapshot, as JSON.
    pub fn bulkheads(&mut self, registry: u32) -> String {
        let all = self.registry(registry).map(S::bulkheads).unwrap_or_default();
        json_list(all.len(), &mut |at| {
            format!("[{},{}]", Quoted(&all[at].0), json(&all[at].1.fields()))
        })
    }

    /// The metrics as of each breaker's last visit.
    pub fn prometheus(&mut self, registry: u32) -> String {
        let Some(registry) = self.registry(registry) else { return String::new() };
        let mut snapshots = Vec::new();
        for id in S::members(registry, false) {
            if let Some(Some(breaker)) = self.breakers.get(id) {
                S::visit(breaker, 0, false, &mut |b, turn| snapshots.push(b.snapshot(turn)));
            }
        }
        prometheus::render(&snapshots, &S::bulkheads(registry))
    }
}
