//! The one table of options that every host and config file goes through.
//!
//! [`parse`] reads single values, a [`Layer`] holds one source's options, and [`Settings`] is what
//! a stack of layers comes to.

mod kind;
mod layer;
pub mod parse;
mod settings;
mod table;

use alloc::{format, string::String, vec::Vec};
use core::fmt;

pub use kind::OFF;
pub use layer::Layer;
pub(crate) use layer::find_key;
pub use settings::Settings;
pub(crate) use table::KEYS;
pub use table::Key;

use crate::field::Quoted;
use crate::time::{Nanos, Spelled};

/// A value as a host was given it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// Not given.
    Null,
    /// Text. Booleans are `true` and `false`.
    Text(&'a str),
    /// A number as the host prints it, so that `0.57` is exact and `NaN` can be named.
    Number(&'a str),
    /// The host's own type of duration.
    Duration(Nanos),
    /// Anything else, described for the error message: `a list`.
    Unsupported(&'a str),
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("null"),
            Self::Text(text) => Quoted(excerpt(text)).fmt(f),
            Self::Number(text) | Self::Unsupported(text) => f.write_str(excerpt(text)),
            Self::Duration(length) => Spelled(length).fmt(f),
        }
    }
}

/// What a bare number means where a duration is expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// In JavaScript and CFML.
    Milliseconds,
    /// In Python.
    Seconds,
    /// Everywhere else, and in any registry config.
    Refused,
}

/// Options that cannot be applied. The message names the key, the value and the mend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError(String);

impl ConfigError {
    /// An error with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// The same error, led by where it was found.
    #[must_use]
    pub fn within(self, place: &str) -> Self {
        Self(format!("{place}: {}", self.0))
    }

    /// The message.
    pub fn message(&self) -> &str {
        &self.0
    }

    /// Says that `key` is none of `known`, and names the nearest if `key` looks like a typo of it.
    pub fn unknown_key(key: &str, known: &[&str]) -> Self {
        let (mut meant, mut nearest) = (None, usize::MAX);
        for name in known {
            // Any one slip costs at most 2, and `min` for `max` costs 4.
            let distance = distance(excerpt(key), name);
            if distance < nearest && distance <= 2 + letters(name).count() / 7 {
                (meant, nearest) = (Some(*name), distance);
            }
        }
        Self::suggesting(key, meant)
    }

    fn suggesting(key: &str, meant: Option<&str>) -> Self {
        let key = Value::Text(key);
        Self(match meant {
            Some(meant) => format!("unknown key {key}; did you mean {meant}?"),
            None => format!("unknown key {key}"),
        })
    }

    /// Says that `key` appears more than once.
    pub fn given_twice(key: &str) -> Self {
        Self(format!("{key} is given twice; keep one"))
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl core::error::Error for ConfigError {}

/// Whether two keys or word values match, whatever their letter case, `_` or `-`.
pub fn same_word(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

/// The one of `known` that is spelled most like `word`, and how many letters they differ by.
#[doc(hidden)]
pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<(&'a str, usize)> {
    known.map(|name| (name, distance(excerpt(word), name))).min_by_key(|(_, distance)| *distance)
}

/// Checks the name of a breaker, a bulkhead or a command.
pub fn check_name(name: &str) -> Result<(), ConfigError> {
    match name.len() as u64 {
        1..=256 => Ok(()),
        bytes => Err(ConfigError(format!("a name must be 1 to 256 bytes long, not {bytes}"))),
    }
}

fn letters(word: &str) -> impl Iterator<Item = u8> {
    word.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
}

/// As much of a user's text as belongs in a message.
fn excerpt(text: &str) -> &str {
    (0..=80).rev().find_map(|end| text.get(..end)).unwrap_or(text)
}

/// How many letters must be dropped or added to turn one word into the other.
fn distance(one: &str, other: &str) -> usize {
    let mut row: Vec<usize> = (1..=letters(other).count()).collect();
    for (done, letter) in letters(one).enumerate() {
        let (mut diagonal, mut left) = (done, done + 1);
        for (cell, against) in row.iter_mut().zip(letters(other)) {
            left = if letter == against { diagonal } else { left.min(*cell) + 1 };
            diagonal = core::mem::replace(cell, left);
        }
    }
    row.last().copied().unwrap_or(0)
}
