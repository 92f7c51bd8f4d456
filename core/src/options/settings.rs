//! What a stack of layers comes to.

use alloc::{boxed::Box, format, string::ToString, sync::Arc};
use core::ops::Index;

use super::kind::Kind;
use super::layer::Given;
use super::table::{DEFAULTS, KEYS, PRESET_NAMES, PRESETS, Values};
use super::{ConfigError, Key, Layer, OFF};
use crate::field::{Field, Fields};
use crate::time::{Decimal, MINUTE, Nanos, Spelled};
use crate::words::Mode;

/// The effective options, indexed by [`Key`]: durations in nanoseconds, shares in billionths,
/// flags as 0 or 1, `rate_limit` as the time between calls, and [`OFF`] for what is off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(
    /// `None` is the defaults, which so take no memory.
    Option<Box<Resolved>>,
);

/// The `max_queue` that a `max_wait` implies.
const IMPLIED_QUEUE: u64 = 1_000;

type KeyBits = [u8; KEYS.len().div_ceil(8)];
const NONE_GIVEN: KeyBits = [0; size_of::<KeyBits>()];

#[derive(Clone, Debug, PartialEq, Eq)]
struct Resolved {
    values: Values,
    /// One bit for each key that some layer gives.
    given: KeyBits,
    rate: (u64, Nanos),
    bulkhead: Option<Arc<str>>,
}

impl Settings {
    /// Applies `layers` in order over the defaults, and checks the options against each other.
    pub(crate) fn resolve(layers: &[&Layer]) -> Result<Self, ConfigError> {
        let mut resolved =
            Resolved { values: *DEFAULTS, given: NONE_GIVEN, rate: (0, 0), bulkhead: None };
        let preset_layer = layers.iter().rposition(|layer| layer.number(Key::Preset).is_some());
        for (index, layer) in layers.iter().enumerate() {
            let preset = layer.number(Key::Preset).filter(|_| preset_layer == Some(index));
            let preset = preset.and_then(|at| PRESETS.get(at as usize).copied());
            for (key, number) in preset.unwrap_or_default() {
                resolved.apply(*key, &Given::Number(*number));
            }
            for (key, given) in &layer.0 {
                resolved.apply(*key, given);
            }
        }
        if resolved.given == NONE_GIVEN {
            return Ok(Self(None));
        }
        resolved.derive_defaults();
        let settings = Self(Some(Box::new(resolved)));
        settings.check()?;
        Ok(settings)
    }

    /// The option's value, unless it is off.
    pub fn get(&self, key: Key) -> Option<u64> {
        Some(self[key]).filter(|value| *value != OFF)
    }

    /// The option's value, if some layer gives one.
    pub(crate) fn given(&self, key: Key) -> Option<u64> {
        self.0.as_ref().filter(|resolved| resolved.is_given(key)).map(|_| self[key])
    }

    /// The `mode` option.
    pub fn mode(&self) -> Mode {
        Mode::ALL[self[Key::Mode] as usize]
    }

    /// The name of the shared bulkhead in use.
    pub fn bulkhead(&self) -> Option<&str> {
        self.0.as_ref()?.bulkhead.as_deref()
    }

    #[inline]
    pub(crate) fn shared_bulkhead(&self) -> Option<Arc<str>> {
        self.0.as_ref()?.bulkhead.clone()
    }

    pub(crate) fn leave_bulkhead(&mut self) {
        if let Some(resolved) = &mut self.0 {
            (resolved.bulkhead, resolved.values[Key::Bulkhead as usize]) = (None, OFF);
        }
    }

    /// The rate limit, as thousandths of calls per period.
    pub fn rate_limit(&self) -> Option<(u64, Nanos)> {
        self.get(Key::RateLimit).and(self.0.as_ref()).map(|resolved| resolved.rate)
    }

    /// Every option with its effective value.
    pub fn fields(&self) -> Fields {
        KEYS.iter().map(|key| (key.name(), self.field(*key))).collect()
    }

    pub(crate) fn field(&self, key: Key) -> Field {
        let Some(value) = self.get(key) else { return Field::Null };
        match key.kind() {
            Kind::Duration | Kind::Delay => Field::Duration(value),
            Kind::Share | Kind::Threshold | Kind::Factor => Field::Share(value),
            Kind::Count(..) | Kind::Seed => Field::Count(value),
            Kind::Flag => Field::Flag(value == 1),
            Kind::Mode => Field::Word(self.mode().name()),
            Kind::Preset => Field::Word(PRESET_NAMES[value as usize]),
            Kind::Name => self.bulkhead().map_or(Field::Null, |name| Field::Text(name.into())),
            Kind::Rate => self.rate_limit().map_or(Field::Null, |(calls, period)| {
                let period = Spelled(period).to_string();
                // "100/s" rather than "100/1s".
                let is_unit = |rest: &&str| rest.bytes().all(|byte| byte.is_ascii_alphabetic());
                let unit = period.strip_prefix('1').filter(is_unit);
                Field::Text(format!("{}/{}", Decimal(calls, 1000), unit.unwrap_or(&period)))
            }),
        }
    }

    fn check(&self) -> Result<(), ConfigError> {
        use Key::*;
        for (small, large) in [
            (MinCalls, WindowCalls),
            (FailureCount, WindowCalls),
            (OpenFor, OpenForMax),
            (RetryDelay, RetryDelayMax),
            (ShedAbove, MaxQueue),
        ] {
            let strict = small == ShedAbove;
            if self.get(small).is_some_and(|value| value + u64::from(strict) > self[large]) {
                let relation = if strict { "be below" } else { "not exceed" };
                let (one, other) = (self.field(small), self.field(large));
                let (small, large) = (small.name(), large.name());
                return Err(ConfigError(format!(
                    "{small} ({one}) must {relation} {large} ({other}); change one of them"
                )));
            }
        }
        if self[SlowCallRate] != OFF && self[SlowCall] == OFF {
            return Err(ConfigError::new("slow_call_rate needs slow_call, such as \"2s\""));
        }
        Ok(())
    }
}

impl Index<Key> for Settings {
    type Output = u64;

    #[inline]
    fn index(&self, key: Key) -> &u64 {
        &self.0.as_ref().map_or(DEFAULTS, |resolved| &resolved.values)[key as usize]
    }
}

impl Resolved {
    fn apply(&mut self, key: Key, given: &Given) {
        self.values[key as usize] = match given {
            Given::Default => return,
            Given::Number(number) => *number,
            &Given::Rate(calls, period) => {
                self.rate = (calls, period);
                let interval = (period / calls).saturating_mul(1000);
                interval.saturating_add(period % calls * 1000 / calls).clamp(1, OFF - 1)
            }
            Given::Name(name) => {
                self.bulkhead = Some(Arc::from(&**name));
                0
            }
        };
        self.given[key as usize / 8] |= 1 << (key as usize % 8);
        if key == Key::Window {
            self.values[Key::WindowCalls as usize] = OFF;
        }
    }

    fn is_given(&self, key: Key) -> bool {
        self.given[key as usize / 8] & (1 << (key as usize % 8)) != 0
    }

    fn derive_defaults(&mut self) {
        use Key::*;
        let before = self.values;
        let of = |key: Key| before[key as usize];
        let adaptive = of(AdaptiveCircuit) == 1;
        let replaced = adaptive || of(ConsecutiveFailures) != OFF || of(FailureCount) != OFF;
        let unless_replaced = |key| if replaced { OFF } else { of(key) };
        let finds_period = adaptive && !self.is_given(OpenFor);
        for (key, default) in [
            (FailingFor, unless_replaced(FailingFor)),
            (FailureRate, unless_replaced(FailureRate)),
            (MinCalls, of(MinCalls).min(of(WindowCalls))),
            (OpenFor, if finds_period { of(OpenFor).min(of(OpenForMax)) } else { of(OpenFor) }),
            (OpenForMax, if finds_period { MINUTE } else { of(OpenFor) }),
            (ProbeLease, of(OpenFor).min(MINUTE)),
            (MaxQueue, if of(MaxWait) == OFF { of(MaxQueue) } else { IMPLIED_QUEUE }),
            (RetryDelayMax, of(RetryDelayMax).max(of(RetryDelay))),
            (Burst, if of(RateLimit) == OFF { OFF } else { (self.rate.0 / 1000).max(1) }),
        ] {
            if !self.is_given(key) {
                self.values[key as usize] = default;
            }
        }
        if of(WindowCalls) != OFF {
            self.values[Window as usize] = OFF;
        }
        self.bulkhead.take_if(|_| of(Bulkhead) == OFF);
    }
}
