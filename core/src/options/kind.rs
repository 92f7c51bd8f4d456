//! The kinds of option, and the macros that turn the rows of the table into lookups.

use crate::chance::{Share, WHOLE};

/// The value of an option that is off: a threshold that is never reached, a time that never comes.
pub const OFF: u64 = u64::MAX;

pub(super) const PERCENT: Share = WHOLE / 100;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Duration,
    /// A duration that may be 0.
    Delay,
    Share,
    /// A share above 0%.
    Threshold,
    /// A whole number from the first to the second.
    Count(u8, u32),
    /// A number from 1 to 100, held as a share is.
    Factor,
    Seed,
    Rate,
    Flag,
    Mode,
    Preset,
    Name,
}

macro_rules! table {
    ($($(#[$doc:meta])* $key:ident $name:literal $kind:expr, $default:expr, $off:literal;)*) => {
        /// An option.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Key { $($(#[$doc])* $key,)* }

        pub(super) type Values = [u64; KEYS.len()];

        pub(crate) const KEYS: &[Key] = &[$(Key::$key,)*];
        pub(super) const NAMES: &[&str] = &[$($name,)*];
        pub(super) const DEFAULTS: &Values = &[$($default,)*];
        const KINDS: &[Kind] = &[$($kind,)*];
        const MAY_BE_OFF: &[bool] = &[$($off,)*];

        impl Key {
            /// The key's name, in snake_case.
            pub fn name(self) -> &'static str {
                NAMES[self as usize]
            }

            pub(super) fn kind(self) -> Kind {
                KINDS[self as usize]
            }

            pub(super) fn may_be_off(self) -> bool {
                MAY_BE_OFF[self as usize]
            }
        }
    };
}

macro_rules! presets {
    ($($name:literal { $($key:ident = $value:expr,)* })*) => {
        pub(super) const PRESET_NAMES: &[&str] = &[$($name,)*];
        pub(super) const PRESETS: &[&[(Key, u64)]] = &[$(&[$((Key::$key, $value),)*],)*];
    };
}

pub(super) use {presets, table};
