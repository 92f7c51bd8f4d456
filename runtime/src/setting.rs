//! The effective values of options, in Rust's own types.

use std::collections::BTreeMap;
use std::time::Duration;

use libbreaker_core::{Field, Fields, WHOLE};

/// The effective value of an option.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Setting {
    /// It is off.
    Off,
    /// Yes or no.
    Flag(bool),
    /// A whole number.
    Count(u64),
    /// A length of time.
    Duration(Duration),
    /// A share, from 0 to 1, or the multiple that `retry_factor` is.
    Share(f64),
    /// A word, a name or a rate.
    Text(String),
}

pub(crate) fn settings(options: Fields) -> BTreeMap<&'static str, Setting> {
    let setting = |field| match field {
        Field::Null => Setting::Off,
        Field::Flag(flag) => Setting::Flag(flag),
        Field::Count(count) => Setting::Count(count),
        Field::Duration(length) => Setting::Duration(Duration::from_nanos(length)),
        Field::Share(share) => Setting::Share(fraction(share)),
        text => Setting::Text(text.to_string()),
    };
    options.into_iter().map(|(key, field)| (key, setting(field))).collect()
}

pub(crate) fn fraction(share: u64) -> f64 {
    share as f64 / WHOLE as f64
}
