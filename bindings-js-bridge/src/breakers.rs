//! Making, configuring and reading a breaker.

use alloc::string::String;

use libbreaker_core::options::Key;
use libbreaker_core::protocol::Audience;
use libbreaker_core::{Breaker, ConfigError, Turn, timeout_message};
use slab::Slab;

use crate::buffer::nanos;
use crate::{Bridge, Buffer, Created, Setup, Shell, Slot, json, refusal};

type Action<'a> = &'a mut dyn FnMut(&mut Breaker, &mut Turn);

impl<S: Shell> Bridge<S> {
    /// Makes a breaker with the given options, in `registry` unless that is negative, and
    /// leaves its lane in the buffer.
    #[expect(clippy::too_many_arguments, reason = "no object crosses the boundary")]
    pub fn create(
        &mut self,
        name: String,
        given: u32,
        registry: i32,
        custom_state: bool,
        storage: bool,
        manual_clock: bool,
        now: f64,
        seed: f64,
    ) -> String {
        refusal(self.take_layer(given).and_then(|options| -> Result<(), ConfigError> {
            let (id, now, seed) = (self.breakers.vacant_key() as u32, nanos(now), seed as u64);
            let setup = Setup { id, options, custom_state, storage, manual_clock, now, seed };
            let registry = self.registries.get(registry as usize);
            let Created { breaker, released } = self.shell.create(&name, setup, registry)?;
            S::visit(&breaker, now, false, &mut |breaker, _| self.buffer.set_lane(breaker));
            self.breakers.insert(Some(breaker));
            self.buffer.set(Slot::Value, id.into());
            self.list_released(released);
            Ok(())
        }))
    }

    pub fn breaker(&self, id: u32) -> Option<&S::Breaker> {
        self.breakers.get(id as usize)?.as_ref()
    }

    /// Gives up a breaker, and its number too if that may be reused.
    pub fn drop_breaker(&mut self, id: u32, reuse: bool) {
        if reuse {
            self.breakers.try_remove(id as usize);
        } else if let Some(breaker) = self.breakers.get_mut(id as usize) {
            *breaker = None;
        }
    }

    /// A visit that says which kinds of event have listeners, and whether there is a monitor.
    pub fn update(&mut self, kinds: u32, monitored: bool) {
        let monitor = if monitored { Audience::MONITOR } else { Audience::NOBODY };
        let audience = Audience::from_bits(kinds.into(), 0).union(monitor);
        Self::visit(&self.shell, &self.breakers, self.buffer, &mut |breaker, _| {
            breaker.set_audience(audience);
        });
    }

    /// Merges the given options with the breaker's.
    pub fn configure(&mut self, id: u32, now: f64, given: u32) -> String {
        refusal(self.take_layer(given).and_then(|options| {
            let mut result = Ok(());
            if let Some(Some(breaker)) = self.breakers.get(id as usize) {
                S::visit(breaker, nanos(now), true, &mut |breaker, turn| {
                    result = breaker.configure(&options, turn);
                });
            }
            result
        }))
    }

    /// The number of the breaker's state.
    pub fn state(&mut self, id: u32, now: f64) -> u32 {
        let mut state = 0;
        self.read(id, now, &mut |breaker, turn| state = breaker.state(turn) as u32);
        state
    }

    /// Whether the options in force can give a call a second attempt.
    pub fn repeats(&mut self, id: u32) -> bool {
        let mut repeats = false;
        self.read(id, 0.0, &mut |breaker, _| {
            let settings = breaker.settings();
            repeats = settings[Key::Retries] > 0 || settings.get(Key::HedgeAfter).is_some();
        });
        repeats
    }

    /// The snapshot, as JSON.
    pub fn snapshot(&mut self, id: u32, now: f64) -> String {
        self.read_text(id, now, &|breaker, turn| json::object(&breaker.snapshot(turn).fields()))
    }

    pub fn summary(&mut self, id: u32, now: f64) -> String {
        self.read_text(id, now, &Breaker::describe)
    }

    pub fn timeout_message(&mut self, id: u32, allowed: f64) -> String {
        self.read_text(id, 0.0, &|breaker, _| timeout_message(breaker.name(), nanos(allowed)))
    }

    /// Runs `action` on the breaker that the buffer names. It first hands in the lane's counts from
    /// the buffer, and afterwards leaves the lane there.
    #[inline]
    pub(crate) fn visit(
        shell: &S,
        breakers: &Slab<Option<S::Breaker>>,
        buffer: Buffer,
        action: Action,
    ) {
        let Some(Some(breaker)) = breakers.get(buffer.small(Slot::Breaker) as usize) else {
            return;
        };
        S::visit(breaker, nanos(buffer.get(Slot::Now)), false, &mut |breaker, turn| {
            buffer.hand_in(breaker);
            action(breaker, turn);
            buffer.set_lane(breaker);
        });
        buffer.set(Slot::Woken, u8::from(shell.has_woken()).into());
    }

    /// Runs `action` on a breaker, and leaves its lane as it is.
    pub(crate) fn read(&self, id: u32, now: f64, action: Action) {
        if let Some(Some(breaker)) = self.breakers.get(id as usize) {
            S::visit(breaker, nanos(now), false, action);
        }
        self.buffer.set(Slot::Woken, u8::from(self.shell.has_woken()).into());
    }

    fn read_text(
        &self,
        id: u32,
        now: f64,
        reading: &dyn Fn(&mut Breaker, &mut Turn) -> String,
    ) -> String {
        let mut text = String::new();
        self.read(id, now, &mut |breaker, turn| text = reading(breaker, turn));
        text
    }
}
