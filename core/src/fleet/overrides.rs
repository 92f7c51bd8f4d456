//! Options that an operator has set for every member.

use alloc::{format, string::String, vec::Vec};

use super::facts::{FullReply, Override};
use crate::options::{ConfigError, Layer, Settings, Unit, Value};
use crate::time::Nanos;

/// The overrides that a member knows to be in force.
#[derive(Debug, Default)]
pub(crate) struct Overrides {
    /// Each with its end on the member's own clock, so that it also ends while the store is down.
    list: Vec<(Override, Nanos)>,
    /// Why one of them does not apply to this member.
    pub refusal: Option<String>,
}

impl Overrides {
    /// Takes those that the store holds, unless it is down or has lost them, and drops those that
    /// have ended. Says whether anything has changed.
    pub fn update(&mut self, reply: Option<&FullReply>, now: Nanos) -> bool {
        let before = self.list.len();
        let Some(reply) = reply.filter(|reply| reply.entry.overrides.is_some()) else {
            self.list.retain(|(_, end)| now < *end);
            return self.list.len() != before;
        };
        let (standing, time) = (reply.entry.in_force(reply.now), reply.now);
        let end = |one: &Override| now.saturating_add((one.until - time).saturating_mul(1000));
        if standing.clone().eq(self.list.iter().map(|(one, _)| one)) {
            self.list.iter_mut().for_each(|(one, at)| *at = end(one));
            return false;
        }
        self.list = standing.map(|one| (one.clone(), end(one))).collect();
        true
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn first_end(&self) -> Option<Nanos> {
        self.list.iter().map(|(_, end)| *end).min()
    }

    /// The options with the overrides, given how to `resolve` a top layer and what none comes to.
    /// One that does not fit this member's other options is left out, with the reason, so that it
    /// cannot hold up a kill switch.
    pub fn apply(
        &self,
        mut settings: Settings,
        resolve: impl Fn(&Layer) -> Result<Settings, ConfigError>,
    ) -> (Settings, Option<String>) {
        if self.is_empty() {
            return (settings, None);
        }
        let all = self.list.iter().map(|(one, _)| one);
        if let Ok(settings) = layer(all.clone()).and_then(|layer| resolve(&layer)) {
            return (settings, None);
        }
        let (mut taken, mut refusal) = (Vec::new(), None);
        for one in all {
            match layer(taken.iter().copied().chain([one])).and_then(|layer| resolve(&layer)) {
                Ok(with) => {
                    settings = with;
                    taken.push(one);
                }
                Err(error) => {
                    let key = Value::Text(&one.key);
                    refusal.get_or_insert(format!("the override of {key} is left out: {error}"));
                }
            }
        }
        (settings, refusal)
    }
}

/// The overrides as one layer, in which a later one replaces an earlier one.
pub(super) fn layer<'a>(
    mut overrides: impl Iterator<Item = &'a Override>,
) -> Result<Layer, ConfigError> {
    overrides.try_fold(Layer::default(), |all, Override { key, value, .. }| {
        let mut one = Layer::default();
        one.set(key, Value::Text(value), Unit::Refused)?;
        Ok(all.merged(&one))
    })
}
